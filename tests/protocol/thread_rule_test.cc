// Only the holder of a Loop may touch it.

#include "gtest/gtest.h"
#include "src/loop/passive_driver.h"

namespace darpc::internal {
namespace {

TEST(ThreadRuleDeathTest, DebugBuildCatchesAThreadThatDoesNotHoldTheLoop) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const std::shared_ptr<Loop> loop = PassiveDriver::CreateLoop({}).value();
  EXPECT_DEBUG_DEATH(loop->Schedule([] {}), "IsHeldByThisThread");
  const Loop::Hold hold(*loop);
  bool ran = false;
  loop->Schedule([&] { ran = true; });
  loop->Step();
  EXPECT_TRUE(ran);
}

}  // namespace
}  // namespace darpc::internal
