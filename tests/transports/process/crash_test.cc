// Peers that are killed or stopped, and what is left afterwards.

#include <array>

#include "tests/support/network_test.h"
#include "tests/transports/process/peer.h"
#include "tests/transports/process/resource_snapshot.h"

namespace darpc::test {
namespace {

class Crash : public NetworkTest {
 protected:
  void ConnectTo(const std::string& address) {
    channel_ = Must(Channel::Connect(address, channel_options_));
    stub_.emplace(*channel_);
  }

  void RecordCloses() {
    server_options_.hooks.close = [this](Connection&, const absl::Status& why) {
      closes_.Add(why);
    };
  }

  Record<absl::Status> closes_;
};
DARPC_INSTANTIATE(Crash, NetworksWithEveryClient());

TEST_P(Crash, ServerKilledUnderLoadFailsCallsAndItsSuccessorIsFound) {
  const ResourceSnapshot resources(GetParam());
  {
    PeerProcess server("serve", GetParam().AddressOf(0));
    const std::string address = server.ReadLine();
    ConnectTo(address);
    Future<Note> unbounded = stub_->Hold({});
    std::array<Future<Note>, 64> calls;
    for (size_t i = 0; i < 1000; ++i) {
      Future<Note>& call = calls[i % calls.size()];
      if (call.valid()) {
        ASSERT_TRUE(IsOk(call.Get()));
      }
      call = stub_->Echo(Numbered(i, std::string(500, 'k')));
    }
    server.Kill();

    const absl::Status status = unbounded.Get().status();
    EXPECT_TRUE(Is(status, Code::kUnavailable, " messages sent, "));
    EXPECT_TRUE(MayHaveRun(status));
    for (Future<Note>& call : calls) {
      const absl::Status outcome = call.Get().status();
      EXPECT_TRUE(outcome.ok() || absl::IsUnavailable(outcome)) << outcome;
    }

    const PeerProcess successor("serve", address);
    ASSERT_EQ(successor.ReadLine(), address);
    EXPECT_TRUE(Echoes(*channel_));
    Disconnect();
  }
  EXPECT_TRUE(resources.IsRestored());
}

TEST_P(Crash, ClientKilledUnderLoadIsReclaimed) {
  const ResourceSnapshot resources(GetParam());
  RecordCloses();
  Serve();
  PeerProcess client("load", server_->address());
  HeldCall held = service_.TakeHeld();
  ASSERT_TRUE(Eventually([&] { return service_.runs() > 1000; }));
  client.Kill();

  EXPECT_TRUE(Eventually([&] { return held.told_of_cancel->load(); }));
  held.Answer();
  EXPECT_TRUE(Is(closes_.Await(1).at(0), Code::kUnavailable));
  EXPECT_TRUE(Echoes(Must(Connect())));
  StopServer();
  EXPECT_TRUE(resources.IsRestored());
}

TEST_P(Crash, StoppedServerIsGivenUpAndTakenBackWhenItResumes) {
  const PeerProcess server("serve", GetParam().AddressOf(0));
  channel_options_.liveness_timeout = absl::Seconds(1);
  channel_options_.queue_depth = 1;
  ConnectTo(server.ReadLine());
  server.Pause();
  Future<Note> sent = stub_->Echo({});
  Future<Note> queued = stub_->Echo({});

  const absl::Status status = sent.Get().status();
  EXPECT_TRUE(Is(status, Code::kUnavailable, "answered no ping"));
  EXPECT_TRUE(Is(status, Code::kUnavailable, "(3 messages sent, 1 received)"));
  const absl::Status unsent = queued.Get().status();
  EXPECT_TRUE(Is(unsent, Code::kUnavailable, "answered no ping"));
  EXPECT_FALSE(MayHaveRun(unsent));

  server.Resume();
  EXPECT_TRUE(Echoes(*channel_));
}

TEST_P(Crash, PausedClientDoesNotBlameTheServerNorTheServerIt) {
  server_options_.probe_interval = absl::Milliseconds(100);
  Serve();
  const PeerProcess client("hold", server_->address());
  HeldCall held = service_.TakeHeld();
  client.Pause();
  absl::SleepFor(absl::Milliseconds(2500));  // This exceeds the client's liveness timeout.
  client.Resume();
  absl::SleepFor(absl::Milliseconds(500));  // This gives it time to check on the server.
  held.Answer();
  EXPECT_EQ(client.ReadLine(), "OK");
}

TEST_P(Crash, StoppedClientStallsNeitherOthersNorAShutdown) {
  RecordCloses();
  service_.DropWhenCancelled();
  Serve();
  const PeerProcess client("load", server_->address());
  ASSERT_TRUE(Eventually([&] { return service_.runs() > 200; }));
  client.Pause();
  EXPECT_TRUE(Echoes(Must(Connect())));
  StopServer();
  EXPECT_EQ(closes_.items().size(), 2);
}

TEST_P(Crash, ThousandConnectAndCloseCyclesLeaveNothing) {
  const ResourceSnapshot resources(GetParam());
  const auto cycle = [this](int times) {
    Serve();
    for (int i = 0; i < times; ++i) ASSERT_TRUE(Echoes(Must(Connect()), i));
    StopServer();
  };
  cycle(20);
  ASSERT_TRUE(resources.IsRestored());
  const size_t heap = HeapInUse();
  cycle(1000);
  EXPECT_TRUE(resources.IsRestored());
  // Malloc's per-thread caches count as in use. A leak of 64 bytes a cycle would show.
  EXPECT_LT(HeapInUse(), heap + size_t{64} * 1000);
}

}  // namespace
}  // namespace darpc::test
