// Waiting for all or any of several futures.

#include <string>
#include <thread>
#include <vector>

#include "darpc/darpc.h"
#include "tests/support/checks.h"

namespace darpc::test {
namespace {

class When : public ::testing::Test {
 protected:
  std::vector<Future<int>> Futures(size_t count) {
    promises_.resize(count);
    std::vector<Future<int>> futures;
    futures.reserve(count);
    for (Promise<int>& promise : promises_) futures.push_back(promise.TakeFuture());
    return futures;
  }

  std::vector<Promise<int>> promises_;
};

TEST_F(When, AllKeepsTheOrderGivenNotThatOfCompletion) {
  Future<std::vector<int>> all = WhenAll(Futures(3));
  for (const int i : {2, 0, 1}) {
    EXPECT_FALSE(all.Ready());
    promises_[i].Set(10 * i);
  }
  EXPECT_EQ(Must(all.Get()), (std::vector{0, 10, 20}));
}

TEST_F(When, AllWaitsForEveryOneAndGivesTheFirstErrorInOrder) {
  Future<std::vector<int>> all = WhenAll(Futures(3));
  promises_[2].Set(absl::AbortedError("third"));
  promises_[1].Set(absl::NotFoundError("second"));
  EXPECT_FALSE(all.Ready());
  promises_[0].Set(0);
  EXPECT_TRUE(Is(all.Get(), Code::kNotFound, "second"));
}

TEST_F(When, AllOfNoneIsReadyAndAnyOfNoneIsAnError) {
  EXPECT_TRUE(Must(WhenAll(Futures(0)).Get()).empty());
  EXPECT_TRUE(Is(WhenAny(Futures(0)).Get(), Code::kInvalidArgument));
}

TEST_F(When, AllTakesMixedTypes) {
  const auto [number, nothing, text] = Must(
      WhenAll(ReadyFuture<int>(1), ReadyFuture(absl::OkStatus()), ReadyFuture<std::string>("a"))
          .Get());
  EXPECT_EQ(number, 1);
  EXPECT_EQ(text, "a");
  EXPECT_TRUE(Is(WhenAll(ReadyFuture<int>(1), Future<>()).Get(), Code::kFailedPrecondition));
}

TEST_F(When, CancelAndDropReachEveryMember) {
  Future<std::vector<int>> all = WhenAll(Futures(2));
  all.Cancel();
  EXPECT_TRUE(Is(all.Get(), Code::kCancelled));
  EXPECT_FALSE(promises_[0].pending() || promises_[1].pending());

  promises_.clear();
  static_cast<void>(WhenAny(Futures(2)));
  EXPECT_FALSE(promises_[0].pending() || promises_[1].pending());
}

TEST_F(When, AnyHandsTheOthersBackForAQuorum) {
  Future<First<int>> any = WhenAny(Futures(3));
  promises_[2].Set(absl::AbortedError("down"));
  First<int> first = Must(any.Get());
  EXPECT_EQ(first.index, 2);
  EXPECT_TRUE(Is(first.result, Code::kAborted));

  any = WhenAny(std::move(first.futures));
  EXPECT_FALSE(any.Ready());
  promises_[1].Set(11);
  first = Must(any.Get());
  EXPECT_EQ(first.index, 1);
  EXPECT_EQ(Must(first.result), 11);

  EXPECT_TRUE(promises_[0].pending());
  first.futures.clear();
  EXPECT_FALSE(promises_[0].pending());
}

TEST_F(When, MembersMayCompleteOnManyThreadsWhileItIsMade) {
  for (int round = 0; round < 100; ++round) {
    promises_.clear();
    std::vector<Future<int>> futures = Futures(4);
    std::vector<std::jthread> setters;
    setters.reserve(4);
    for (int i = 0; i < 4; ++i) setters.emplace_back([this, i] { promises_[i].Set(i); });
    First<int> first = Must(WhenAny(std::move(futures)).Get());
    EXPECT_EQ(Must(first.result), first.index);
    first.futures[first.index] = ReadyFuture<int>(first.result);
    EXPECT_EQ(Must(WhenAll(std::move(first.futures)).Get()), (std::vector{0, 1, 2, 3}));
  }
}

}  // namespace
}  // namespace darpc::test
