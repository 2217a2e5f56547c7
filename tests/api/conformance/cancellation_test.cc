// Deadlines and cancellation.

#include <thread>

#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

class Cancellation : public NetworkTest {
 protected:
  // A call that has reached its handler and then run out of time. The deadline doubles until it is
  // long enough for this machine to get the call there.
  HeldCall TimeOutInHandler() {
    for (absl::Duration timeout = absl::Milliseconds(10);; timeout *= 2) {
      const absl::Status status = stub_->Hold(Numbered(1), {.timeout = timeout}).Get().status();
      EXPECT_TRUE(Is(status, Code::kDeadlineExceeded, "Probe/Hold"));
      EXPECT_TRUE(Echoes(*channel_));
      if (service_.held() == 0) continue;
      EXPECT_TRUE(MayHaveRun(status));
      return service_.TakeHeld();
    }
  }
};
DARPC_INSTANTIATE(Cancellation, AlsoGrpc(NetworksInEveryMode()));

TEST_P(Cancellation, TimedOutCallGivesItsPlaceBackAndItsLateReplyIsDropped) {
  channel_options_.queue_depth = 1;
  Start();
  HeldCall late = TimeOutInHandler();
  EXPECT_TRUE(*late.told_of_cancel);
  EXPECT_TRUE(late.context->cancelled());

  Future<Note> successor = stub_->Hold(Numbered(2));
  HeldCall held = service_.TakeHeld();
  late.Answer();
  held.Answer();
  EXPECT_EQ(Must(successor.Get()).number(), 2);
}

TEST_P(Cancellation, DeadlineReachesACallback) {
  Start();
  Record<absl::Status> statuses;
  stub_->Hold({}, {.timeout = absl::Milliseconds(10)}).Then([&](absl::StatusOr<Note> reply) {
    statuses.Add(reply.status());
  });
  EXPECT_TRUE(Is(statuses.Await(1).at(0), Code::kDeadlineExceeded));
}

TEST_P(Cancellation, CallWithNoTimeLeftIsNotSent) {
  Start();
  for (const absl::Duration timeout : {absl::ZeroDuration(), -absl::InfiniteDuration()}) {
    const absl::Status status = stub_->Echo({}, {.timeout = timeout}).Get().status();
    EXPECT_TRUE(Is(status, Code::kDeadlineExceeded));
    EXPECT_FALSE(MayHaveRun(status));
  }
  EXPECT_TRUE(IsOk(stub_->Echo({}, {.timeout = absl::Hours(24 * 365 * 1000)}).Get()));
  EXPECT_EQ(service_.runs(), 1);
}

TEST_P(Cancellation, HandlerReadsTheTimeLeft) {
  Start();
  Future<Note> bounded = stub_->Hold({}, {.timeout = absl::Hours(1)});
  const HeldCall with_deadline = service_.TakeHeld();
  EXPECT_LE(with_deadline.context->time_left(), absl::Hours(1));
  EXPECT_GT(with_deadline.context->time_left(), absl::Hours(1) - kWaitLimit);
  EXPECT_FALSE(with_deadline.context->cancelled());

  Future<Note> unbounded = stub_->Hold({});
  EXPECT_EQ(service_.TakeHeld().context->time_left(), absl::InfiniteDuration());
}

TEST_P(Cancellation, ServerSkipsWorkThatExpiredBehindASlowHandler) {
  const absl::Time start = absl::Now();
  Start();
  Signal release;
  Future<Note> blocker = FreezeCore(release);
  EXPECT_TRUE(
      Is(stub_->Echo({}, {.timeout = absl::Milliseconds(5)}).Get(), Code::kDeadlineExceeded));
  // The server's view of the client's clock errs by the greeting's delay, which was less than this.
  absl::SleepFor(absl::Now() - start);
  release.Raise();
  EXPECT_TRUE(IsOk(blocker.Get()));
  EXPECT_TRUE(Echoes(*channel_));
  EXPECT_EQ(service_.runs(), 2);
}

TEST_P(Cancellation, CancelReachesTheHandler) {
  Start();
  Future<Note> call = stub_->Hold({});
  const HeldCall held = service_.TakeHeld();
  call.Cancel();
  call.Cancel();
  const absl::Status status = call.Get().status();
  EXPECT_TRUE(Is(status, Code::kCancelled));
  EXPECT_TRUE(MayHaveRun(status));
  EXPECT_TRUE(Eventually([&] { return held.told_of_cancel->load(); }));
  EXPECT_TRUE(held.context->cancelled());
}

TEST_P(Cancellation, DroppedFutureCancelsAndLeavesTheCallersMessageAlone) {
  Start();
  Note reply = Numbered(77);
  Future<void> call = stub_->Hold(Numbered(1), &reply);
  HeldCall held = service_.TakeHeld();
  call = {};
  EXPECT_TRUE(Eventually([&] { return held.told_of_cancel->load(); }));
  held.Answer();
  EXPECT_TRUE(Echoes(*channel_));
  EXPECT_EQ(reply.number(), 77);
}

TEST_P(Cancellation, CancelAfterCompletionChangesNothing) {
  Start();
  Future<Note> call = stub_->Echo(Numbered(3));
  ASSERT_TRUE(call.WaitFor(kWaitLimit));
  call.Cancel();
  EXPECT_EQ(Must(call.Get()).number(), 3);
}

TEST_P(Cancellation, CancelTimeoutAndReplyRaceToExactlyOneCompletion) {
  constexpr int kThreads = 3;
  constexpr int kCallsEach = 200;
  Start();
  std::vector<std::atomic<int>> completions(size_t{kThreads} * kCallsEach);
  std::atomic<size_t> total = 0;
  const auto race = [&](uint64_t number) {
    // Timeouts from well under to well over a round trip on any transport.
    Future<Note> call =
        stub_->Echo(Numbered(number), {.timeout = absl::Nanoseconds(250 << (number % 14))});
    if (number % 3 == 0) call.WaitFor(absl::Nanoseconds(250 << (number % 11)));
    if (number % 2 == 0) call.Cancel();
    call.Then([&, number](absl::StatusOr<Note> reply) {
      EXPECT_TRUE(reply.ok() ? reply->number() == number
                             : Is(reply, Code::kCancelled) || Is(reply, Code::kDeadlineExceeded) ||
                                   IsShed(reply))
          << reply.status();
      ++completions[number];
      ++total;
    });
  };
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int t = 0; t < kThreads; ++t) {
    threads.emplace_back([&, t] {
      for (int i = 0; i < kCallsEach; ++i) race(t * kCallsEach + i);
    });
  }
  threads.clear();
  ASSERT_TRUE(Eventually([&] { return total >= completions.size(); }));
  EXPECT_TRUE(Echoes(*channel_));
  for (const std::atomic<int>& count : completions) EXPECT_EQ(count, 1);
}

}  // namespace
}  // namespace darpc::test
