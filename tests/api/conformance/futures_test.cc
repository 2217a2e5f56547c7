// Ways to wait for a call, and who may wait.

#include <stdexcept>
#include <thread>

#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

class Futures : public NetworkTest {
 protected:
  // A callback that adds the call's status to `statuses_`.
  auto Recording() {
    return [this](const auto& result) { statuses_.Add(StatusOf(result)); };
  }

  Record<absl::Status> statuses_;
};
DARPC_INSTANTIATE(Futures, NetworksInEveryMode());

TEST_P(Futures, TimedWaitLeavesTheCallAlone) {
  Start();
  Future<Note> call = stub_->Hold(Numbered(5));
  HeldCall held = service_.TakeHeld();
  EXPECT_FALSE(call.Ready());
  EXPECT_FALSE(call.WaitFor(absl::Milliseconds(5)));
  held.Answer();
  EXPECT_TRUE(call.WaitFor(kWaitLimit));
  EXPECT_EQ(Must(call.Get()).number(), 5);
}

TEST_P(Futures, ReadyAloneMakesProgress) {
  Start();
  Future<Note> call = stub_->Echo({});
  EXPECT_TRUE(Eventually([&] { return call.Ready(); }));
}

TEST_P(Futures, ConsumedFutureSaysSo) {
  Start();
  Future<Note> call = stub_->Echo({});
  ASSERT_TRUE(IsOk(call.Get()));
  EXPECT_FALSE(call.valid());
  EXPECT_TRUE(Is(call.Get(), Code::kFailedPrecondition, "empty"));
  call.Cancel();
  call.Then(Recording());
  EXPECT_TRUE(Is(statuses_.Await(1).at(0), Code::kFailedPrecondition, "empty"));
}

TEST_P(Futures, CallbackRunsThoughNobodyWaits) {
  Start();
  Record<uint64_t> numbers;
  stub_->Hold(Numbered(6)).Then([&](absl::StatusOr<Note> reply) { numbers.Add(reply->number()); });
  HeldCall held = service_.TakeHeld();
  absl::SleepFor(absl::Milliseconds(5));  // Lets the background thread fall asleep.
  held.Answer();
  EXPECT_EQ(numbers.Await(1), std::vector<uint64_t>{6});
}

TEST_P(Futures, CallbackOnACompletedCallRuns) {
  Start();
  Note reply;
  Future<void> call = stub_->Echo(Numbered(8), &reply);
  ASSERT_TRUE(call.WaitFor(kWaitLimit));
  call.Then(Recording());
  EXPECT_TRUE(IsOk(statuses_.Await(1).at(0)));
  EXPECT_EQ(reply.number(), 8);
}

TEST_P(Futures, CallbacksChainWithoutGrowingTheStack) {
  Start();
  Signal finished;
  std::function<void(uint64_t)> send = [&](uint64_t number) {
    stub_->Echo(Numbered(number)).Then([&](absl::StatusOr<Note> reply) {
      ASSERT_TRUE(IsOk(reply));
      reply->number() < 300 ? send(reply->number() + 1) : finished.Raise();
    });
  };
  send(1);
  EXPECT_TRUE(finished.Await());
  EXPECT_EQ(service_.runs(), 300);
}

TEST_P(Futures, BlockingCallsGoOnWhileACallbackIsPending) {
  Start();
  stub_->Hold({}).Then(Recording());
  for (int i = 0; i < 50; ++i) ASSERT_TRUE(Echoes(*channel_, i));
  service_.TakeHeld().Answer();
  EXPECT_TRUE(IsOk(statuses_.Await(1).at(0)));
}

TEST_P(Futures, ThrowingCallbackHarmsNothing) {
  const LogCapture log;
  Start();
  stub_->Echo({}).Then([](absl::StatusOr<Note>) { throw std::runtime_error("oops"); });
  EXPECT_TRUE(Eventually([&] { return log.Has("a callback threw an exception: oops"); }));
  EXPECT_TRUE(Echoes(*channel_));
}

TEST_P(Futures, GetInACallbackRefusesToBlock) {
  Start();
  stub_->Echo({}).Then([this](absl::StatusOr<Note>) {
    Future<Note> inner = stub_->Echo({});
    EXPECT_FALSE(inner.WaitFor(kWaitLimit));
    statuses_.Add(inner.Get().status());
    inner.Then(Recording());
  });
  const std::vector<absl::Status> statuses = statuses_.Await(2);
  EXPECT_TRUE(Is(statuses.at(0), Code::kFailedPrecondition, "Then()"));
  EXPECT_TRUE(IsOk(statuses.at(1)));
}

TEST_P(Futures, HandlersCallbackRunsOnItsCore) {
  Start();
  service_.SetScript([this](Context& context, const Note&, Note& reply) {
    EXPECT_TRUE(Is(stub_->Echo({}).Get(), Code::kFailedPrecondition));
    stub_->Echo(Numbered(4))
        .Then([&reply, core = std::this_thread::get_id(),
               responder = context.Defer()](absl::StatusOr<Note> inner) mutable {
          EXPECT_EQ(std::this_thread::get_id(), core);
          reply.set_number(inner.ok() ? inner->number() : 0);
          responder.Finish();
        });
    return absl::OkStatus();
  });
  EXPECT_EQ(Must(stub_->Script({}).Get()).number(), 4);
}

TEST_P(Futures, FutureOutlivesItsStubAndChannel) {
  Start();
  Future<Note> call = stub_->Hold(Numbered(2));
  Disconnect();
  service_.TakeHeld().Answer();
  EXPECT_EQ(Must(call.Get()).number(), 2);
}

TEST_P(Futures, WaiterTakesOverWhenThePollingThreadLeaves) {
  Start();
  std::vector<std::jthread> waiters;
  std::vector<HeldCall> held;
  for (uint64_t i = 0; i < 4; ++i) {
    waiters.emplace_back([&, i] { EXPECT_EQ(Must(stub_->Hold(Numbered(i)).Get()).number(), i); });
    held.push_back(service_.TakeHeld());
  }
  for (size_t i = 0; i < 4; ++i) {
    absl::SleepFor(absl::Milliseconds(2));  // Lets the waiters park.
    held[i].Answer();
    waiters[i].join();
  }
}

}  // namespace
}  // namespace darpc::test
