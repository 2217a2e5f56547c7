#include "src/loop/idle_strategy.h"

#include <thread>

#include "gtest/gtest.h"

namespace darpc::internal {
namespace {

using namespace std::chrono_literals;

constexpr Duration kSpinLimit = 100us;

// Returns how many of 100 waits of this length begin by spinning.
int WaitsThatSpin(Duration length) {
  int spins = 0;
  for (int wait = 0; wait < 100; ++wait) {
    IdleStrategy idle(kSpinLimit);
    const TimePoint start = SystemClock().Now();
    if (!idle.KeepSpinning(start)) continue;
    ++spins;
    EXPECT_EQ(idle.KeepSpinning(start + length), length < kSpinLimit);
  }
  return spins;
}

TEST(IdleStrategy, ThreadWhoseWaitsAreLongStopsSpinningUntilTheyAreShortAgain) {
  // Each thread has a history of its own.
  std::thread([] {
    EXPECT_EQ(WaitsThatSpin(1us), 100);
    EXPECT_LT(WaitsThatSpin(1ms), 10);
    EXPECT_GT(WaitsThatSpin(1us), 60);
    EXPECT_EQ(WaitsThatSpin(1us), 100);
  }).join();
}

}  // namespace
}  // namespace darpc::internal
