// Making, losing and closing connections.

#include <thread>

#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

class Connecting : public NetworkTest {
 protected:
  // Where a server was a moment ago.
  int VacantPort() {
    Serve();
    return StopServer();
  }

  absl::StatusOr<Channel> ConnectTo(int port) const {
    return Channel::Connect(GetParam().AddressOf(port), channel_options_);
  }
};
DARPC_INSTANTIATE(Connecting, NetworksInEveryMode());

TEST_P(Connecting, NobodyListeningIsToldApartAndASecondTrySucceeds) {
  const int port = VacantPort();
  const absl::Status status = ConnectTo(port).status();
  EXPECT_TRUE(Is(status, Code::kUnavailable, "cannot connect to " + GetParam().AddressOf(port)));
  EXPECT_EQ(ConnectFailureOf(status), ConnectFailure::kNobodyListening);
  Serve(port);
  EXPECT_TRUE(Echoes(Must(ConnectTo(port))));
}

TEST_P(Connecting, PortInUseIsRefused) {
  Start();
  EXPECT_TRUE(Is(Server::Start(server_->address(), {}), Code::kAlreadyExists, "port is in use"));
  EXPECT_TRUE(Echoes(Must(Connect())));
}

TEST_P(Connecting, ConnectEndsAtItsTimeoutWhenTheServerIsStuck) {
  Start();
  Signal release;
  Future<Note> blocker = FreezeCore(release);
  channel_options_.connect_timeout = absl::Milliseconds(30);
  const absl::Status status = Connect().status();
  EXPECT_TRUE(Is(status, Code::kDeadlineExceeded, "within 30ms"));
  EXPECT_EQ(ConnectFailureOf(status), ConnectFailure::kTimedOut);
  release.Raise();
  EXPECT_TRUE(IsOk(blocker.Get()));
  EXPECT_TRUE(Echoes(*channel_));
}

TEST_P(Connecting, ConnectionBeyondTheLimitIsRefusedUntilOneEnds) {
  server_options_.max_connections = 1;
  Start();
  const absl::Status status = Connect().status();
  EXPECT_TRUE(Is(status, Code::kResourceExhausted, "max_connections"));
  EXPECT_EQ(ConnectFailureOf(status), ConnectFailure::kRejected);
  Disconnect();
  EXPECT_TRUE(Eventually([&] { return Connect().ok(); }));
}

TEST_P(Connecting, LazyChannelConnectsInTheBackground) {
  const int port = VacantPort();
  channel_options_.lazy = true;
  channel_options_.max_backoff = channel_options_.min_backoff;
  const Channel channel = Must(ConnectTo(port));
  EXPECT_TRUE(Eventually([&] { return channel.state() == ChannelState::kUnavailable; }));
  EXPECT_FALSE(channel.connection().has_value());
  Serve(port);
  EXPECT_TRUE(Eventually([&] { return channel.state() == ChannelState::kReady; }));
}

TEST_P(Connecting, CallWithNoServerFailsUnlessItAsksToWait) {
  const int port = VacantPort();
  channel_options_.lazy = true;
  const ProbeRpc::Stub stub(Must(ConnectTo(port)));
  Future<Note> patient = stub.Echo({}, {.wait_for_ready = true});

  const absl::Status status = stub.Echo({}).Get().status();
  EXPECT_TRUE(Is(status, Code::kUnavailable, "nobody is listening"));
  EXPECT_EQ(ConnectFailureOf(status), ConnectFailure::kNobodyListening);
  EXPECT_FALSE(MayHaveRun(status));
  EXPECT_TRUE(Is(stub.Echo({}, {.timeout = absl::Milliseconds(5), .wait_for_ready = true}).Get(),
                 Code::kDeadlineExceeded, "nobody is listening"));
  Serve(port);
  EXPECT_TRUE(IsOk(patient.Get()));
}

TEST_P(Connecting, FirstCallAfterARestartFindsTheServerAndTheStateCanBeWatched) {
  const auto states = std::make_shared<Record<ChannelState>>();
  channel_options_.on_state_change = [states](ChannelState state) { states->Add(state); };
  Start();
  const int port = StopServer();
  ASSERT_TRUE(channel_->WaitForState(ChannelState::kUnavailable, kWaitLimit));
  EXPECT_FALSE(channel_->WaitForState(ChannelState::kReady, absl::Milliseconds(1)));
  Serve(port);
  EXPECT_TRUE(Echoes(*channel_));
  channel_->Close();
  using enum ChannelState;
  EXPECT_EQ(states->Await(5), (std::vector{kReady, kConnecting, kUnavailable, kReady, kClosed}));
}

TEST_P(Connecting, PausesBetweenTriesGrow) {
  Record<absl::Time> tries;
  server_options_.hooks.accept = [&](Connection&) {
    tries.Add(absl::Now());
    return absl::UnavailableError("not yet");
  };
  Serve();
  channel_options_.lazy = true;
  channel_options_.min_backoff = absl::Milliseconds(4);
  channel_ = Must(Connect());
  const std::vector<absl::Time> times = tries.Await(6);
  StopServer();
  ASSERT_GE(times.size(), 6);
  // Only lower bounds, which no slow machine can break: each pause is at least half its back-off.
  for (int i = 1; i < 6; ++i) EXPECT_GE(times[i] - times[i - 1], absl::Milliseconds(1 << i));
}

TEST_P(Connecting, SilentServerIsGivenUpAndNamesTheHandler) {
  const LogCapture log;
  server_options_.stall_warning = absl::Milliseconds(20);
  channel_options_.liveness_timeout = absl::Seconds(1);
  Start();
  Signal release;
  const absl::Status status = FreezeCore(release).Get().status();
  EXPECT_TRUE(Is(status, Code::kUnavailable, "answered no ping"));
  EXPECT_TRUE(Is(status, Code::kUnavailable, " messages sent, "));
  EXPECT_TRUE(MayHaveRun(status));
  EXPECT_TRUE(Eventually([&] { return log.Has("darpc.test.Probe/Script has kept core 0"); }));
  release.Raise();
  EXPECT_TRUE(channel_->WaitForState(ChannelState::kReady, kWaitLimit));
  EXPECT_TRUE(Echoes(*channel_));
}

TEST_P(Connecting, ProbesLeaveAnIdleClientConnected) {
  std::atomic<int> opened = 0;
  server_options_.probe_interval = absl::Milliseconds(1);
  server_options_.hooks.open = [&](Connection&) { ++opened; };
  Start();
  absl::SleepFor(absl::Milliseconds(50));
  EXPECT_TRUE(Echoes(*channel_));
  StopServer();
  EXPECT_EQ(opened, 1);
}

TEST_P(Connecting, CloseEndsEveryCallAndIsSafeTwiceFromAnyThread) {
  channel_options_.queue_depth = 1;
  Start();
  Future<Note> in_flight = stub_->Hold({});
  const HeldCall held = service_.TakeHeld();
  Future<Note> queued = stub_->Echo({});
  const std::jthread other([channel = *channel_] { channel.Close(); });
  channel_->Close();

  const absl::Status sent = in_flight.Get().status();
  EXPECT_TRUE(Is(sent, Code::kCancelled, "the channel was closed"));
  EXPECT_TRUE(MayHaveRun(sent));
  for (const absl::Status& unsent : {queued.Get().status(), stub_->Echo({}).Get().status()}) {
    EXPECT_TRUE(Is(unsent, Code::kCancelled, "the channel was closed"));
    EXPECT_FALSE(MayHaveRun(unsent));
  }
  EXPECT_FALSE(channel_->WaitForState(ChannelState::kReady, absl::InfiniteDuration()));
}

TEST_P(Connecting, ChannelThatNeverConnectedClosesTwice) {
  channel_options_.lazy = true;
  const Channel channel = Must(ConnectTo(VacantPort()));
  channel.Close();
  channel.Close();
  EXPECT_TRUE(channel.WaitForState(ChannelState::kClosed, kWaitLimit));
  EXPECT_TRUE(Is(ProbeRpc::Stub(channel).Echo({}).Get(), Code::kCancelled));
}

TEST_P(Connecting, ChannelDroppedAtAnyStageLeavesTheServerWell) {
  Start();
  channel_options_.lazy = true;
  for (int stage = 0; stage < 15; ++stage) {
    const Channel channel = Must(Connect());
    channel.WaitForState(ChannelState::kReady, absl::Microseconds(1 << stage));
  }
  EXPECT_TRUE(Echoes(Must(Connect())));
}

TEST_P(Connecting, CallbackClosesItsChannelAndMayNotBlockOnAnother) {
  Start();
  Record<absl::Status> statuses;
  stub_->Echo({}).Then([&, channel = *channel_](absl::StatusOr<Note>) {
    channel.Close();
    const absl::Status blocking = Connect().status();
    statuses.Add(ProbeRpc::Stub(channel).Echo({}).Get().status());
    statuses.Add(blocking);
  });
  Disconnect();
  const std::vector<absl::Status> seen = statuses.Await(2);
  EXPECT_TRUE(Is(seen.at(0), Code::kCancelled));
  EXPECT_TRUE(Is(seen.at(1), Code::kFailedPrecondition, "lazy"));
}

}  // namespace
}  // namespace darpc::test
