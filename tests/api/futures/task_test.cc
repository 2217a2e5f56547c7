// Coroutines over promises, where the test decides each step.

#include <coroutine>
#include <memory>
#include <stdexcept>
#include <thread>

#include "darpc/darpc.h"
#include "tests/support/checks.h"

namespace darpc::test {
namespace {

// `token` lives as long as the frame.
Task<int> AddOne(Future<int> future, std::shared_ptr<int> token = nullptr) {
  const absl::StatusOr<int> value = co_await future;
  if (!value.ok()) co_return value.status();
  if (token != nullptr) ++*token;
  co_return *value + 1;
}

TEST(Task, StartsAtOnceAndGoesOnWhenItsFutureCompletes) {
  Promise<int> promise;
  Task<int> task = AddOne(AddOne(promise.TakeFuture()));
  EXPECT_FALSE(task.Ready());
  promise.Set(1);
  EXPECT_EQ(Must(task.Get()), 3);
  EXPECT_TRUE(Is(AddOne(ReadyFuture<int>(absl::AbortedError("no"))).Get(), Code::kAborted));
  EXPECT_TRUE(Is(AddOne({}).Get(), Code::kFailedPrecondition, "empty"));
}

TEST(Task, ManyReadyFuturesDoNotGrowTheStack) {
  const auto count = []() -> Task<int> {
    int sum = 0;
    for (int i = 0; i < 100'000; ++i) sum += *co_await ReadyFuture<int>(1);
    co_return sum;
  };
  EXPECT_EQ(Must(count().Get()), 100'000);
}

TEST(Task, LongChainDoesNotGrowTheStack) {
  Promise<int> promise;
  Task<int> task = AddOne(promise.TakeFuture());
  for (int i = 1; i < 100'000; ++i) task = AddOne(std::move(task));
  promise.Set(0);
  EXPECT_EQ(Must(task.Get()), 100'000);
}

TEST(Task, ExceptionBecomesInternal) {
  const LogCapture log;
  const auto thrower = []() -> Task<> {
    throw std::runtime_error("out of cheese");
    co_return absl::OkStatus();
  };
  EXPECT_TRUE(Is(thrower().Get(), Code::kInternal, "a coroutine threw an exception"));
  EXPECT_TRUE(log.Has("out of cheese"));
}

TEST(Task, CancelDestroysTheFrameAndReachesWhatItAwaits) {
  Promise<int> promise;
  const auto token = std::make_shared<int>(0);
  Task<int> task = AddOne(AddOne(promise.TakeFuture(), token), token);
  task.Cancel();
  EXPECT_TRUE(Is(task.Get(), Code::kCancelled));
  EXPECT_FALSE(promise.pending());
  EXPECT_EQ(token.use_count(), 1);
  EXPECT_EQ(*token, 0);
}

TEST(Task, DetachedOneRunsToItsEnd) {
  Promise<int> promise;
  const auto token = std::make_shared<int>(0);
  AddOne(promise.TakeFuture(), token).Detach();
  promise.Set(1);
  EXPECT_EQ(*token, 1);
  EXPECT_EQ(token.use_count(), 1);
}

TEST(Task, DropRacingItsWakeUpFreesTheFrameOnce) {
  for (int i = 0; i < 1000; ++i) {
    auto token = std::make_shared<int>(0);
    {
      Promise<int> promise;
      Task<int> task = AddOne(promise.TakeFuture(), token);
      const std::jthread setter([&] { promise.Set(1); });
      if (i % 2 == 0) std::this_thread::yield();
      task = {};
    }
    ASSERT_EQ(token.use_count(), 1);
  }
}

struct ForeignTask {
  struct promise_type {
    ForeignTask get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
};

TEST(Task, CoroutineOfAnotherLibraryCanAwaitAFuture) {
  Promise<int> promise;
  int seen = 0;
  [](Future<int> future, int& into) -> ForeignTask { into = *co_await future; }(
                                        promise.TakeFuture(), seen);
  EXPECT_EQ(seen, 0);
  promise.Set(5);
  EXPECT_EQ(seen, 5);
}

}  // namespace
}  // namespace darpc::test
