// Promises and ready futures, alone and in a CompletionStream.

#include <memory>
#include <string>
#include <thread>

#include "darpc/darpc.h"
#include "tests/support/checks.h"

namespace darpc::test {
namespace {

TEST(Promise, FutureGetsWhatAnotherThreadSets) {
  Promise<std::unique_ptr<int>> promise;
  Future<std::unique_ptr<int>> future = promise.TakeFuture();
  EXPECT_FALSE(promise.TakeFuture().valid());
  EXPECT_FALSE(future.WaitFor(absl::Milliseconds(1)));
  const std::jthread setter([&] { EXPECT_TRUE(promise.Set(std::make_unique<int>(7))); });
  EXPECT_EQ(*Must(future.Get()), 7);
}

TEST(Promise, OnlyTheFirstOutcomeCounts) {
  Promise<int> promise;
  Future<int> future = promise.TakeFuture();
  EXPECT_TRUE(promise.Set(1));
  EXPECT_FALSE(promise.Set(2));
  future.Cancel();
  EXPECT_EQ(Must(future.Get()), 1);
}

TEST(Promise, DroppedOrOverwrittenUnsetEndsItsFuture) {
  EXPECT_TRUE(Is([] { return Promise<int>().TakeFuture(); }().Get(), Code::kInternal, "dropped"));
  Promise<> promise;
  Future<> future = promise.TakeFuture();
  promise = {};
  EXPECT_TRUE(Is(future.Get(), Code::kInternal, "dropped"));
}

TEST(Promise, LearnsThatItsFutureWasCancelledOrDroppedButNotDetached) {
  Promise<> cancelled;
  Promise<> dropped;
  Promise<> detached;
  Future<> future = cancelled.TakeFuture();
  future.Cancel();
  static_cast<void>(dropped.TakeFuture());
  detached.TakeFuture().Detach();
  EXPECT_FALSE(cancelled.pending());
  EXPECT_FALSE(dropped.Set(absl::OkStatus()));
  EXPECT_TRUE(detached.pending());
  EXPECT_TRUE(Is(future.Get(), Code::kCancelled));
}

TEST(Promise, CallbackRunsOnceWhenThenRacesSet) {
  std::atomic<int> runs = 0;
  for (int i = 0; i < 500; ++i) {
    Promise<int> promise;
    Future<int> future = promise.TakeFuture();
    const std::jthread setter([&] { promise.Set(i); });
    future.Then([&runs, i](const absl::StatusOr<int>& value) { runs += *value == i; });
  }
  EXPECT_EQ(runs, 500);
}

TEST(Promise, ReadyFutureHoldsAValueOrAnError) {
  Future<std::string> text = ReadyFuture<std::string>("now");
  EXPECT_TRUE(text.Ready());
  EXPECT_EQ(Must(text.Get()), "now");
  EXPECT_TRUE(Is(ReadyFuture(absl::AbortedError("no")).Get(), Code::kAborted, "no"));
}

TEST(StreamOfPromises, TagsMayBeMoveOnlyAndTheWrongTypeTakesNothing) {
  CompletionStream<std::unique_ptr<int>> stream;
  stream.Add(ReadyFuture<std::string>("text"), std::make_unique<int>(4));
  auto done = stream.Poll();
  ASSERT_TRUE(done.has_value());
  EXPECT_EQ(*done->tag, 4);
  EXPECT_FALSE(done->Is<int>());
  EXPECT_TRUE(Is(done->Get<int>(), Code::kInvalidArgument));
  EXPECT_EQ(Must(done->Get<std::string>()), "text");
}

TEST(StreamOfPromises, EmptyStreamEndsATakeAtOnceAndATimedTakeWaitsForAnAdd) {
  CompletionStream<> stream;
  EXPECT_FALSE(stream.Take().has_value());
  EXPECT_FALSE(stream.Take(absl::Milliseconds(1)).has_value());
  const std::jthread adder([&] { stream.Add(ReadyFuture(absl::OkStatus()), 9); });
  EXPECT_EQ(stream.Take(kWaitLimit).value().tag, 9);
}

TEST(StreamOfPromises, EmptyFutureComesOutWithItsError) {
  CompletionStream<> stream;
  stream.Add(Future<int>(), 1);
  EXPECT_TRUE(Is(stream.Take().value().Get(), Code::kFailedPrecondition, "empty"));
}

}  // namespace
}  // namespace darpc::test
