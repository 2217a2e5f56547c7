// Channels with several addresses.

#include <array>
#include <thread>

#include "tests/support/network_test.h"
#include "tests/support/ports.h"

namespace darpc::test {
namespace {

class Failover : public NetworkTest {
 protected:
  struct Replica {
    ProbeService service;
    std::optional<Server> server;
    const int port = ReservedPort();
  };

  void Run(Replica& replica) {
    replica.service.DropWhenCancelled();

    replica.server = Must(
        Server::Start(GetParam().AddressOf(replica.port), {&replica.service}, server_options_));
  }

  static void Stop(Replica& replica, absl::Duration grace) {
    replica.server->Shutdown(grace);
    replica.server.reset();
  }

  void ConnectToBoth(Balancing balancing) {
    channel_options_.balancing = balancing;
    channel_ = Must(Channel::Connect(
        GetParam().AddressOf(first_.port) + ", " + GetParam().AddressOf(second_.port),
        channel_options_));
    stub_.emplace(*channel_);
  }

  void StartBoth(Balancing balancing) {
    Run(first_);
    Run(second_);
    ConnectToBoth(balancing);
  }

  void TearDown() override {
    Disconnect();
    for (Replica* replica : {&first_, &second_}) {
      replica->service.StopHolding();
      replica->server.reset();
    }
    NetworkTest::TearDown();
  }

  Replica first_;
  Replica second_;
};
DARPC_INSTANTIATE(Failover, AlsoGrpc(NetworksInEveryMode()));

TEST_P(Failover, CallsGoToTheFirstAddressThatIsUp) {
  StartBoth(Balancing::kFailover);
  for (int i = 0; i < 10; ++i) ASSERT_TRUE(Echoes(*channel_));
  EXPECT_EQ(first_.service.runs(), 10);

  Stop(first_, kWaitLimit);
  ASSERT_TRUE(Echoes(*channel_));
  EXPECT_EQ(second_.service.runs(), 1);

  Run(first_);
  EXPECT_TRUE(Eventually([&] { return Echoes(*channel_) && first_.service.runs() > 10; }));
}

TEST_P(Failover, ConnectSucceedsWhileAnyAddressIsUpAndElseNamesEach) {
  Run(first_);
  Run(second_);
  Stop(first_, kWaitLimit);
  ConnectToBoth(Balancing::kFailover);
  EXPECT_TRUE(Echoes(*channel_));

  Stop(second_, kWaitLimit);
  ASSERT_TRUE(channel_->WaitForState(ChannelState::kUnavailable, kWaitLimit));
  const absl::Status status = stub_->Echo({}).Get().status();
  EXPECT_TRUE(Is(status, Code::kUnavailable, GetParam().AddressOf(first_.port)));
  EXPECT_TRUE(Is(status, Code::kUnavailable, GetParam().AddressOf(second_.port)));
}

TEST_P(Failover, RoundRobinTakesTurns) {
  StartBoth(Balancing::kRoundRobin);
  ASSERT_TRUE(Eventually([&] {
    return Echoes(*channel_) && first_.service.runs() > 0 && second_.service.runs() > 0;
  }));
  const int before = first_.service.runs();
  for (int i = 0; i < 20; ++i) ASSERT_TRUE(Echoes(*channel_));
  EXPECT_EQ(first_.service.runs() - before, 10);
}

TEST_P(Failover, OnlyAnIdempotentCallThatMayHaveRunIsSentAgain) {
  StartBoth(Balancing::kFailover);
  Future<Note> plain = stub_->Hold(Numbered(1));
  Future<Note> idempotent = stub_->HoldIdempotent(Numbered(2));
  ASSERT_TRUE(Eventually([&] { return first_.service.held() == 2; }));
  Stop(first_, absl::ZeroDuration());

  const absl::Status status = plain.Get().status();
  EXPECT_TRUE(Is(status, Code::kUnavailable));
  EXPECT_TRUE(MayHaveRun(status));
  second_.service.TakeHeld().Answer();
  EXPECT_EQ(Must(idempotent.Get()).number(), 2);
  EXPECT_EQ(second_.service.runs(), 1);
}

TEST_P(Failover, RepeatedCallThatFindsNoServerStillMayHaveRun) {
  StartBoth(Balancing::kFailover);
  Stop(second_, kWaitLimit);
  Future<Note> call = stub_->HoldIdempotent({});
  ASSERT_TRUE(Eventually([&] { return first_.service.held() == 1; }));
  Stop(first_, absl::ZeroDuration());
  const absl::Status status = call.Get().status();
  EXPECT_TRUE(Is(status, Code::kUnavailable));
  EXPECT_TRUE(MayHaveRun(status));
}

TEST_P(Failover, RollingRestartUnderLoadFailsNoCallAndRepeatsNone) {
  for (const Balancing balancing : {Balancing::kFailover, Balancing::kRoundRobin}) {
    StartBoth(balancing);
    const auto runs = [&] { return first_.service.runs() + second_.service.runs(); };
    const int runs_before = runs();
    std::atomic<int> completed = 0;
    std::jthread load([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        std::array<Future<Note>, 16> calls;
        for (size_t i = 0; i < calls.size(); ++i) calls[i] = stub_->Echo(Numbered(i));
        for (auto& call : calls) EXPECT_TRUE(IsOk(call.Get()));
        completed += calls.size();
      }
    });
    for (Replica* replica : {&first_, &second_, &first_, &second_}) {
      EXPECT_TRUE(Eventually([&, start = completed.load()] { return completed > start + 32; }));
      Stop(*replica, kWaitLimit);
      Run(*replica);
    }
    load.request_stop();
    load.join();
    EXPECT_EQ(runs() - runs_before, completed);
    for (Replica* replica : {&first_, &second_}) Stop(*replica, kWaitLimit);
  }
}

}  // namespace
}  // namespace darpc::test
