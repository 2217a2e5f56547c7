#include "src/base/timer.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <deque>
#include <memory>
#include <vector>

#include "tests/protocol/choices.h"

namespace darpc::internal::harness {
namespace {

TimePoint At(int nanoseconds) { return TimePoint(Duration(nanoseconds)); }

RC_GTEST_PROP(TimerProperty, QueueAgreesWithAListOfTimes, ()) {
  constexpr int kTimers = 24;
  TimerQueue queue;
  std::deque<Timer> timers;
  std::vector<TimePoint> model(kTimers, kNever);
  TimePoint now;
  for (int i = 0; i < kTimers; ++i) {
    timers.emplace_back([&, i] {
      RC_ASSERT(model[i] <= now && model[i] == std::ranges::min(model));
      model[i] = kNever;
    });
  }

  for (const int move : Moves(kTimers * 8 * 50)) {
    const int i = move % kTimers;
    const int kind = move / kTimers % 8;
    const Duration delay(move / kTimers / 8);
    if (kind < 5) {
      model[i] = now + delay;
      timers[i].Set(queue, model[i]);
    } else if (kind < 7) {
      model[i] = kNever;
      timers[i].Stop();
    } else {
      now += delay / 4;
      const bool any_due = std::ranges::min(model) <= now;
      RC_ASSERT(queue.Expire(now) == any_due);
      RC_ASSERT(std::ranges::min(model) > now);
    }
    RC_ASSERT(queue.next() == std::ranges::min(model));
    RC_ASSERT(timers[i].is_set() == (model[i] != kNever));
  }
}

TEST(TimerTest, TaskMaySetItsTimerAgain) {
  TimerQueue queue;
  int runs = 0;
  Timer timer([&] { timer.Set(queue, At(10 * (++runs + 1))); });
  timer.Set(queue, At(10));
  queue.Expire(At(35));
  EXPECT_EQ(runs, 3);
  EXPECT_EQ(queue.next(), At(40));
}

TEST(TimerTest, TaskMayDestroyItsOwnTimerAndAnotherThatIsDue) {
  TimerQueue queue;
  auto second = std::make_unique<Timer>([] { ADD_FAILURE() << "a destroyed timer ran"; });
  std::unique_ptr<Timer> first = std::make_unique<Timer>([&] {
    second.reset();
    first.reset();
  });
  first->Set(queue, At(1));
  second->Set(queue, At(2));
  EXPECT_TRUE(queue.Expire(At(2)));
  EXPECT_EQ(queue.next(), kNever);
}

TEST(TimerTest, DelayBeyondTheClocksRangeIsNeverAndANegativeOneIsNow) {
  EXPECT_EQ(After(At(5), absl::InfiniteDuration()), kNever);
  EXPECT_EQ(After(At(5), Duration::max() - Duration(4)), kNever);
  EXPECT_EQ(After(At(5), -absl::InfiniteDuration()), At(5));
}

}  // namespace
}  // namespace darpc::internal::harness
