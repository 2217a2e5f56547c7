// The pool by itself. The conformance suite has it answer calls.

#include <optional>
#include <stdexcept>
#include <string>
#include <thread>

#include "darpc/darpc.h"
#include "tests/support/checks.h"

namespace darpc::test {
namespace {

class Pool : public ::testing::Test {
 protected:
  // Returns once the pool's one thread is inside the job.
  Future<bool> Occupy() {
    Future<bool> job = pool_->Run([this] {
      entered_.Raise();
      return release_.Await();
    });
    EXPECT_TRUE(entered_.Await());
    return job;
  }

  Signal entered_;
  Signal release_;
  std::optional<WorkerPool> pool_ = Must(WorkerPool::Start({.threads = 1, .max_queued = 2}));
};

TEST_F(Pool, WorkReturnsNothingAValueOrAStatus) {
  EXPECT_TRUE(IsOk(pool_->Run([] {}).Get()));
  EXPECT_NE(Must(pool_->Run([] { return std::this_thread::get_id(); }).Get()),
            std::this_thread::get_id());
  EXPECT_TRUE(Is(pool_->Run([] { return absl::AbortedError(""); }).Get(), Code::kAborted));
  EXPECT_EQ(Must(pool_->Run([] { return absl::StatusOr<std::string>("text"); }).Get()), "text");
}

TEST_F(Pool, ExceptionBecomesInternalAndTheThreadLivesOn) {
  const LogCapture log;
  EXPECT_TRUE(Is(pool_->Run([] { throw std::runtime_error("no disk"); }).Get(), Code::kInternal,
                 "threw an exception"));
  EXPECT_TRUE(log.Has("no disk"));
  EXPECT_TRUE(IsOk(pool_->Run([] {}).Get()));
}

TEST_F(Pool, WorkBeyondTheBoundIsRefusedAtOnceAndTheRestRunsInOrder) {
  const Future<bool> occupant = Occupy();
  Record<int> order;
  Future<> first = pool_->Run([&] { order.Add(1); });
  Future<> second = pool_->Run([&] { order.Add(2); });
  Future<> third = pool_->Run([&] { order.Add(3); });
  ASSERT_TRUE(third.Ready());
  EXPECT_TRUE(Is(third.Get(), Code::kResourceExhausted, "max_queued"));
  release_.Raise();
  EXPECT_TRUE(IsOk(WhenAll(std::move(first), std::move(second)).Get()));
  EXPECT_EQ(order.items(), (std::vector{1, 2}));
}

TEST_F(Pool, CancelStopsWorkOnlyBeforeItStarts) {
  Future<bool> running = Occupy();
  Future<> waiting = pool_->Run([] { ADD_FAILURE() << "cancelled work ran"; });
  running.Cancel();
  waiting.Cancel();
  EXPECT_TRUE(Is(waiting.Get(), Code::kCancelled));
  EXPECT_FALSE(running.Ready());
  release_.Raise();
  EXPECT_TRUE(Must(running.Get()));
  EXPECT_TRUE(IsOk(pool_->Run([] {}).Get()));
}

TEST_F(Pool, DroppedWorkGivesItsPlaceBack) {
  const Future<bool> occupant = Occupy();
  for (int i = 0; i < 5; ++i) EXPECT_FALSE(pool_->Run([] {}).Ready());
  release_.Raise();
}

TEST_F(Pool, LambdaThatOwnsSomethingIsAwaitedSoundlyOrNotAtAll) {
  const auto token = std::make_shared<int>(3);
  const auto work = [token] { return *token; };
  using Inline = decltype(pool_->Run(std::remove_const_t<decltype(work)>(work)));
  const bool awaitable = []<typename F>(F*) {
    return requires { operator co_await(std::declval<F>()); };
  }(static_cast<Inline*>(nullptr));
  EXPECT_EQ(awaitable, !internal::kUnsafeInCoAwait<std::string>);

  const auto by_name = [](const WorkerPool& pool, std::shared_ptr<int> held) -> Task<int> {
    auto future = pool.Run([held] { return *held; });
    co_return co_await future;
  };
  EXPECT_EQ(Must(by_name(*pool_, token).Get()), 3);
  pool_.reset();
  EXPECT_EQ(token.use_count(), 2);
}

TEST_F(Pool, DestructorFailsWaitingWorkAndWaitsForTheRest) {
  Future<bool> running = Occupy();
  pool_->Run([] {}).Then([this](const absl::Status& status) {
    EXPECT_TRUE(Is(status, Code::kUnavailable, "destroyed"));
    release_.Raise();
  });
  pool_.reset();
  ASSERT_TRUE(running.Ready());
  EXPECT_TRUE(Must(running.Get()));
}

TEST_F(Pool, WrongOptionIsNamed) {
  EXPECT_TRUE(Is(WorkerPool::Start({.threads = 0}), Code::kInvalidArgument, "threads"));
  EXPECT_TRUE(Is(WorkerPool::Start({.max_queued = -1}), Code::kInvalidArgument, "max_queued"));
}

}  // namespace
}  // namespace darpc::test
