// Queue depth, the limits on waiting work, and batches.

#include <thread>

#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

class Queueing : public NetworkTest {
 protected:
  // Starts with a queue depth of one, and fills it with a call.
  void StartFull() {
    channel_options_.queue_depth = 1;
    Start();
    occupant_ = stub_->Hold({});
    held_ = service_.TakeHeld();
  }

  void TearDown() override {
    held_ = {};
    occupant_ = {};
    NetworkTest::TearDown();
  }

  Future<Note> occupant_;
  HeldCall held_;
};
DARPC_INSTANTIATE(Queueing, AlsoGrpc(NetworksInEveryMode()));

TEST_P(Queueing, CallWaitsForAPlace) {
  StartFull();
  Future<Note> waiting = stub_->Echo(Numbered(2));
  EXPECT_FALSE(waiting.WaitFor(absl::Milliseconds(10)));
  EXPECT_EQ(service_.runs(), 1);
  held_.Answer();
  EXPECT_EQ(Must(waiting.Get()).number(), 2);
}

TEST_P(Queueing, DeadlineBoundsTheWaitForAPlace) {
  StartFull();
  const absl::Status status = stub_->Echo({}, {.timeout = absl::Milliseconds(5)}).Get().status();
  EXPECT_TRUE(Is(status, Code::kDeadlineExceeded, "waited for a place"));
  EXPECT_FALSE(MayHaveRun(status));
  held_.Answer();
  EXPECT_TRUE(Echoes(*channel_));
  EXPECT_EQ(service_.runs(), 2);
}

TEST_P(Queueing, CallerCanAskToBeRefused) {
  StartFull();
  const absl::Status status = stub_->Echo({}, {.refuse_when_full = true}).Get().status();
  EXPECT_TRUE(Is(status, Code::kResourceExhausted, "queue depth"));
  EXPECT_FALSE(MayHaveRun(status));
  held_.Answer();
  ASSERT_TRUE(IsOk(occupant_.Get()));
  EXPECT_TRUE(IsOk(stub_->Echo({}, {.refuse_when_full = true}).Get()));
}

TEST_P(Queueing, LackOfCreditsIsNoReasonToRefuse) {
  server_options_.link.receive_queue_depth = 3;
  channel_options_.queue_depth = 21;
  Start();
  Signal release;
  Future<Note> blocker = FreezeCore(release);
  std::vector<Future<Note>> calls(21);
  for (auto& call : calls) call = stub_->Echo({}, {.refuse_when_full = true});
  EXPECT_TRUE(Is(calls.back().Get(), Code::kResourceExhausted));
  calls.pop_back();
  release.Raise();
  for (auto& call : calls) EXPECT_TRUE(IsOk(call.Get()));
}

TEST_P(Queueing, QueuedCallsLeaveThoughNobodyWaits) {
  channel_options_.queue_depth = 2;
  Start();
  std::vector<Future<Note>> calls(20);
  for (auto& call : calls) call = stub_->Echo({});
  EXPECT_TRUE(Eventually([&] { return service_.runs() == 20; }));
}

TEST_P(Queueing, FullQueueBlocksTheStubUntilThereIsRoom) {
  channel_options_.max_queued_calls = 1;
  StartFull();
  Future<Note> queued = stub_->Echo({});
  Future<Note> timed_out = stub_->Echo({}, {.timeout = absl::Milliseconds(5)});
  EXPECT_TRUE(timed_out.Ready());
  EXPECT_TRUE(Is(timed_out.Get(), Code::kDeadlineExceeded, "waited for a place"));

  Signal returned;
  const std::jthread caller([&] {
    Future<Note> call = stub_->Echo({});
    returned.Raise();
    EXPECT_TRUE(IsOk(call.Get()));
  });
  absl::SleepFor(absl::Milliseconds(10));
  EXPECT_FALSE(returned.raised());
  held_.Answer();
}

TEST_P(Queueing, FullQueueRefusesACallbackInsteadOfBlockingIt) {
  channel_options_.max_queued_calls = 1;
  StartFull();
  Future<Note> queued = stub_->Echo({});
  Record<absl::Status> statuses;
  stub_->Echo({}, {.timeout = absl::ZeroDuration()}).Then([&](absl::StatusOr<Note>) {
    statuses.Add(stub_->Echo({}).Get().status());
  });
  EXPECT_TRUE(Is(statuses.Await(1).at(0), Code::kResourceExhausted, "max_queued_calls"));
}

TEST_P(Queueing, ServerRefusesWorkBeyondItsLimitCountingAbandonedCalls) {
  server_options_.max_unfinished_calls = 2;
  Start();
  Future<Note> live = stub_->Hold({});
  HeldCall held_live = service_.TakeHeld();
  Future<Note> abandoned = stub_->Hold({});
  HeldCall held_abandoned = service_.TakeHeld();
  abandoned = {};

  const absl::Status status = stub_->Echo({}).Get().status();
  EXPECT_TRUE(Is(status, Code::kResourceExhausted, "max_unfinished_calls"));
  EXPECT_FALSE(MayHaveRun(status));
  EXPECT_TRUE(Echoes(Must(Connect())));

  held_live.Answer();
  ASSERT_TRUE(IsOk(live.Get()));
  EXPECT_TRUE(Echoes(*channel_));
}

TEST_P(Queueing, BatchLeavesAtItsEnd) {
  Start();
  std::vector<Future<Note>> calls;
  {
    const Batch outer(*channel_);
    {
      const Batch inner(*channel_);
      for (int i = 0; i < 10; ++i) calls.push_back(stub_->Echo(Numbered(i)));
    }
    // Another thread's call on the same channel overtakes them.
    std::thread([&] { EXPECT_TRUE(Echoes(*channel_)); }).join();
    EXPECT_EQ(service_.runs(), 1);
  }
  EXPECT_TRUE(Eventually([&] { return service_.runs() == 11; }));
  for (int i = 0; i < 10; ++i) EXPECT_EQ(Must(calls[i].Get()).number(), i);
}

TEST_P(Queueing, BatchLeavesAtAnyWait) {
  Start();
  Future<Note> unanswered = ProbeRpc::Stub(Must(Connect())).Hold({});
  const HeldCall other = service_.TakeHeld();
  const Batch batch(*channel_);
  EXPECT_TRUE(Echoes(*channel_));
  Future<Note> held_back = stub_->Hold({});
  // An answered call might be complete before its `Get`, which would then not wait.
  EXPECT_FALSE(unanswered.WaitFor(absl::Milliseconds(1)));
  service_.TakeHeld().Answer();
  EXPECT_TRUE(IsOk(held_back.Get()));
}

TEST_P(Queueing, CallDroppedInABatchNeverLeaves) {
  Start();
  Future<Note> cancelled;
  {
    const Batch batch(*channel_);
    static_cast<void>(stub_->Echo({}));
    cancelled = stub_->Echo({});
    cancelled.Cancel();
  }
  const absl::Status status = cancelled.Get().status();
  EXPECT_TRUE(Is(status, Code::kCancelled));
  EXPECT_FALSE(MayHaveRun(status));
  EXPECT_TRUE(Echoes(*channel_));
  EXPECT_EQ(service_.runs(), 1);
}

TEST_P(Queueing, BatchLargerThanEveryQueueGetsThrough) {
  channel_options_.queue_depth = 8;
  channel_options_.max_queued_calls = 16;
  Start();
  std::vector<Future<Note>> calls(200);
  const Batch batch(*channel_);
  for (int i = 0; i < 200; ++i) calls[i] = stub_->Echo(Numbered(i));
  for (int i = 0; i < 200; ++i) EXPECT_EQ(Must(calls[i].Get()).number(), i);
}

}  // namespace
}  // namespace darpc::test
