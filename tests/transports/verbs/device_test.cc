// Asynchronous events end the connections that they concern, and no others.

#include <infiniband/verbs.h>

#include "tests/transports/verbs/nic_test.h"

namespace darpc::test {
namespace {

// One server with three clients: the target and its neighbour on device 0, where they share the
// server's CQ, and a distant one on device 1.
class VerbsDevice : public NicTest {
 protected:
  struct Client {
    Channel channel;
    QueuePairs queue_pairs;
    Future<Note> call;  // In flight.
    HeldCall held;
  };

  void SetUp() override {
    channel_options_.link.connections_per_cq = 1;
    ServeOn("0.0.0.0");
    target_ = Join(simnic::kDevice0Address);
    neighbour_ = Join(simnic::kDevice0Address);
    distant_ = Join(simnic::kDevice1Address);
  }

  void TearDown() override {
    target_ = std::nullopt;
    neighbour_ = std::nullopt;
    distant_ = std::nullopt;
    NicTest::TearDown();
  }

  Client Join(std::string_view host) {
    const Channel channel = Must(ConnectTo(host));
    return {channel, Newest(), ProbeRpc::Stub(channel).Hold({}), service_.TakeHeld()};
  }

  // Both sides see the end.
  static testing::AssertionResult IsCutOff(Client& client, std::string_view why = {}) {
    const testing::AssertionResult failed = Is(Outcome(client.call), Code::kUnavailable, why);
    if (!failed) return failed;
    const bool told = Eventually([&] { return client.held.told_of_cancel->load(); });
    return testing::AssertionResult(told) << "the handler was not cancelled";
  }

  static testing::AssertionResult IsUnharmed(Client& client) {
    client.held.Answer();
    return IsOk(Outcome(client.call));
  }

  static testing::AssertionResult Resumes(const Client& client) {
    const ProbeRpc::Stub stub(client.channel);
    return IsOk(stub.Echo({}, {.timeout = kWaitLimit, .wait_for_ready = true}).Get());
  }

  void ExpectOnlyTheTargetEnds() {
    EXPECT_TRUE(IsCutOff(*target_));
    EXPECT_TRUE(Resumes(*target_));
    EXPECT_TRUE(IsUnharmed(*neighbour_));
    EXPECT_TRUE(IsUnharmed(*distant_));
  }

  void ExpectDevice0IsOut(std::string_view why) {
    EXPECT_TRUE(IsCutOff(*target_, why));
    EXPECT_TRUE(IsCutOff(*neighbour_, why));
    EXPECT_FALSE(ConnectTo(simnic::kDevice0Address).ok());
    EXPECT_TRUE(IsUnharmed(*distant_));
    EXPECT_TRUE(Echoes(Must(ConnectTo(simnic::kDevice1Address))));
  }

  const LogCapture log_;
  std::optional<Client> target_;
  std::optional<Client> neighbour_;
  std::optional<Client> distant_;
};
DARPC_INSTANTIATE(VerbsDevice, Networks());

TEST_P(VerbsDevice, FatalEventOnTheServersQueuePairEndsOneConnection) {
  ASSERT_TRUE(simnic::BreakQpWithEvent(target_->queue_pairs.server, IBV_EVENT_QP_FATAL));
  ExpectOnlyTheTargetEnds();
}

TEST_P(VerbsDevice, RequestErrorOnTheServersQueuePairEndsOneConnection) {
  ASSERT_TRUE(simnic::BreakQpWithEvent(target_->queue_pairs.server, IBV_EVENT_QP_REQ_ERR));
  ExpectOnlyTheTargetEnds();
}

TEST_P(VerbsDevice, AccessErrorOnTheClientsQueuePairEndsOneConnection) {
  ASSERT_TRUE(simnic::BreakQpWithEvent(target_->queue_pairs.client, IBV_EVENT_QP_ACCESS_ERR));
  ExpectOnlyTheTargetEnds();
}

TEST_P(VerbsDevice, ErrorOnAnUnsharedCqEndsOneConnection) {
  ASSERT_TRUE(simnic::BreakCqOf(target_->queue_pairs.client));
  ExpectOnlyTheTargetEnds();
}

TEST_P(VerbsDevice, ErrorOnASharedCqEndsTheConnectionsThatShareIt) {
  ASSERT_TRUE(simnic::BreakCqOf(target_->queue_pairs.server));
  EXPECT_TRUE(IsCutOff(*target_));
  EXPECT_TRUE(IsCutOff(*neighbour_));
  EXPECT_TRUE(Resumes(*target_));
  EXPECT_TRUE(IsUnharmed(*distant_));
}

TEST_P(VerbsDevice, ShortPortOutageEndsNothing) {
  simnic::SetRetryTime(absl::ToChronoMicroseconds(kOutOfReach));
  simnic::SetPortDown(0);
  Future<Note> during = ProbeRpc::Stub(target_->channel).Echo({});
  EXPECT_TRUE(Eventually([&] { return log_.Has("sim_0: port 1 is down"); }));
  simnic::SetPortUp(0);
  EXPECT_TRUE(IsOk(Outcome(during)));
  EXPECT_TRUE(IsUnharmed(*target_));
  EXPECT_TRUE(IsUnharmed(*neighbour_));
  EXPECT_TRUE(closed_.items().empty());
}

TEST_P(VerbsDevice, LongPortOutageEndsAConnectionThatSends) {
  simnic::SetPortDown(0);
  EXPECT_TRUE(Is(ProbeRpc::Stub(target_->channel).Echo({}).Get(), Code::kUnavailable));
  EXPECT_TRUE(Is(Outcome(target_->call), Code::kUnavailable));
  EXPECT_FALSE(ConnectTo(simnic::kDevice0Address).ok());
  EXPECT_TRUE(IsUnharmed(*distant_));
  simnic::SetPortUp(0);
  EXPECT_TRUE(Resumes(*target_));
}

TEST_P(VerbsDevice, FailureEndsItsConnectionsUntilItRecovers) {
  simnic::FailDevice(0);
  ExpectDevice0IsOut("");
  simnic::RestoreDevice(0);
  EXPECT_TRUE(Resumes(*target_));
}

TEST_P(VerbsDevice, RemovalReleasesAllOfTheDeviceUntilItReturns) {
  simnic::RemoveDevice(0);
  ExpectDevice0IsOut("sim_0");
  // The kernel's removal waits for this, so it must not wait for the handlers that have not
  // answered.
  EXPECT_TRUE(Eventually([] { return simnic::LiveResources().pds == 1; }));
  simnic::RestoreDevice(0);
  EXPECT_TRUE(Resumes(*target_));
}

class VerbsIdleDevice : public NicTest {};
DARPC_INSTANTIATE(VerbsIdleDevice, Networks());

TEST_P(VerbsIdleDevice, TroublesThatAreOverSpareTheFirstConnection) {
  Serve();
  simnic::SetPortDown(0);
  simnic::SetPortUp(0);
  simnic::FailDevice(0);
  simnic::RestoreDevice(0);
  const absl::StatusOr<Channel> channel = Connect();
  ASSERT_TRUE(IsOk(channel));
  EXPECT_TRUE(Echoes(*channel));
  EXPECT_EQ(opened_.items().size(), 1);
}

TEST_P(VerbsIdleDevice, ListenerLetsItsDeviceGoAndReturnsWithIt) {
  const LogCapture log;
  Serve();
  simnic::RemoveDevice(0);
  EXPECT_TRUE(Eventually([] { return simnic::LiveResources().ids == 0; }));
  EXPECT_TRUE(log.Has("not listening on " + server_->address()));
  simnic::RestoreDevice(0);
  EXPECT_TRUE(Eventually([&] { return Connect().ok(); }));
}

TEST_P(VerbsIdleDevice, ListenerFollowsItsAddressToAnotherPort) {
  Start();
  simnic::MoveAddresses(0);
  EXPECT_TRUE(Eventually([&] { return Connect().ok(); }));
  EXPECT_TRUE(Echoes(*channel_));
}

}  // namespace
}  // namespace darpc::test
