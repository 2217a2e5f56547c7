// Making a connection, and each way in which that fails.

#include <cerrno>

#include "tests/support/simnic/connection_pair.h"
#include "tests/transports/verbs/descriptors.h"
#include "tests/transports/verbs/nic_test.h"

namespace darpc::test {
namespace {

testing::AssertionResult FailsWith(const absl::StatusOr<Channel>& channel, ConnectFailure cause,
                                   std::string_view text) {
  const absl::Status& status = channel.status();
  if (ConnectFailureOf(status) == cause) return Is(status, status.code(), text);
  return testing::AssertionFailure() << "the cause is another: " << status;
}

// The oldest and newest protocol versions follow the preamble's four bytes of magic.
void ClaimVersion99(std::string& preamble) { preamble.replace(4, 2, 2, char{99}); }

class VerbsConnect : public NicTest {
 protected:
  // A channel that has failed must not try again, and meet a fault that is meant for the next.
  VerbsConnect() { channel_options_.min_backoff = channel_options_.max_backoff = kOutOfReach; }

  // Starts the server, and has `client` send it a well-formed request and then do nothing more.
  void ServeAStalledClient(simnic::Side& client) {
    ASSERT_FALSE(ConnectTo(simnic::kDevice0Address).ok());
    const std::string preamble = simnic::LastSettings().connect->private_data;
    Serve();
    client.id = client.NewId();
    ASSERT_EQ(simnic::Resolve(client.id, simnic::kDevice0Address, server_->port()), 0);
    ASSERT_EQ(rdma_resolve_route(client.id, 0), 0);
    ASSERT_EQ(client.CreateQp(), 0);
    client.param.private_data = preamble.data();
    client.param.private_data_len = preamble.size();
    ASSERT_EQ(rdma_connect(client.id, &client.param), 0);
  }
};
DARPC_INSTANTIATE(VerbsConnect, Networks());

TEST_P(VerbsConnect, HostWithoutDevicesSaysSo) {
  simnic::FailNext(simnic::Call::kCreateEventChannel, ENODEV);
  EXPECT_TRUE(FailsWith(ConnectTo(simnic::kDevice0Address), ConnectFailure::kNoDevice,
                        "no RDMA device on this host"));
}

TEST_P(VerbsConnect, AddressWithoutADeviceSaysSo) {
  EXPECT_TRUE(FailsWith(ConnectTo(simnic::kNoDeviceAddress), ConnectFailure::kNoDevice,
                        simnic::kNoDeviceAddress));
}

TEST_P(VerbsConnect, UnresolvedAddressOrRouteMeansNoRoute) {
  EXPECT_TRUE(
      FailsWith(ConnectTo(simnic::kUnroutableAddress), ConnectFailure::kNoRoute, "ENETUNREACH"));
  EXPECT_TRUE(
      FailsWith(ConnectTo(simnic::kNoPathAddress), ConnectFailure::kNoRoute, "EHOSTUNREACH"));
}

TEST_P(VerbsConnect, UnservedPortMeansNobodyListening) {
  EXPECT_TRUE(FailsWith(ConnectTo(simnic::kDevice0Address), ConnectFailure::kNobodyListening,
                        "nobody is listening"));
}

TEST_P(VerbsConnect, BlackHoleEndsAtTheTimeout) {
  channel_options_.connect_timeout = absl::Milliseconds(30);
  const auto start = std::chrono::steady_clock::now();
  EXPECT_TRUE(FailsWith(ConnectTo(simnic::kBlackHoleAddress), ConnectFailure::kTimedOut, "30ms"));
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(30));
}

TEST_P(VerbsConnect, RefusalCarriesItsReasonInPrivateData) {
  server_options_.max_connections = 1;
  Start();
  EXPECT_TRUE(FailsWith(Connect(), ConnectFailure::kRejected, "max_connections"));
  EXPECT_TRUE(Echoes(*channel_));
}

TEST_P(VerbsConnect, SecondTrySucceedsAfterTheHookRejects) {
  server_options_.hooks.accept = [](Connection& connection) {
    return connection.greeting().empty() ? absl::PermissionDeniedError("say please")
                                         : absl::OkStatus();
  };
  Serve();
  EXPECT_TRUE(FailsWith(Connect(), ConnectFailure::kRejected, "say please"));
  channel_options_.greeting = "please";
  EXPECT_TRUE(Echoes(Must(Connect())));
}

TEST_P(VerbsConnect, SecondTrySucceedsAfterAddressResolutionFails) {
  Serve();
  simnic::FailNext(simnic::Call::kResolveAddr, ENETUNREACH);
  EXPECT_TRUE(FailsWith(Connect(), ConnectFailure::kNoRoute, "ENETUNREACH"));
  EXPECT_TRUE(Echoes(Must(Connect())));
}

TEST_P(VerbsConnect, SecondTrySucceedsAfterRouteResolutionFails) {
  Serve();
  simnic::FailNext(simnic::Call::kResolveRoute, ETIMEDOUT);
  EXPECT_TRUE(FailsWith(Connect(), ConnectFailure::kNoRoute, "ETIMEDOUT"));
  EXPECT_TRUE(Echoes(Must(Connect())));
}

TEST_P(VerbsConnect, NewerClientLearnsOfTheVersionMismatch) {
  Serve();
  simnic::RewriteNextPrivateData(simnic::Call::kConnect, ClaimVersion99);
  EXPECT_TRUE(FailsWith(Connect(), ConnectFailure::kVersionMismatch,
                        "the server reports: version mismatch"));
  EXPECT_TRUE(opened_.items().empty());
}

TEST_P(VerbsConnect, ClientOfANewerServerLearnsOfTheVersionMismatch) {
  Serve();
  simnic::RewriteNextPrivateData(simnic::Call::kAccept, ClaimVersion99);
  EXPECT_TRUE(FailsWith(Connect(), ConnectFailure::kVersionMismatch, "versions 99 to 99"));
  EXPECT_TRUE(opened_.items().empty());
}

TEST_P(VerbsConnect, RequestWithoutPrivateDataIsRefused) {
  Serve();
  simnic::RewriteNextPrivateData(simnic::Call::kConnect, [](std::string& data) { data.clear(); });
  EXPECT_TRUE(FailsWith(Connect(), ConnectFailure::kVersionMismatch, "does not speak darpc"));
}

TEST_P(VerbsConnect, BareAddressPassesOverShmAndSaysWhy) {
  Serve();
  channel_options_.transports = {Transport::kShm, Transport::kRdma};  // tcp is not simulated.
  const Peer server = {simnic::kDevice0Address, server_->port()};
  const Channel channel = Must(Channel::Connect(server.ToString(), channel_options_));
  const ConnectionInfo info = channel.connection().value();
  EXPECT_EQ(info.transport, Transport::kRdma);
  EXPECT_THAT(info.passed_over, testing::MatchesRegex("shm: .+"));
  EXPECT_TRUE(Echoes(channel));
}

TEST_P(VerbsConnect, ServesIpv6) {
  ServeOn("[::]");
  const Channel channel = Must(ConnectTo(simnic::kDevice0AddressV6));
  EXPECT_EQ(channel.connection().value().peer.host, simnic::kDevice0AddressV6);
  EXPECT_TRUE(Echoes(channel));
}

TEST_P(VerbsConnect, WildcardListenerServesBothDevicesWithOnePdEach) {
  ServeOn("0.0.0.0");
  std::vector<Channel> channels;
  for (int i = 0; i < 2; ++i) {
    channels.push_back(Must(ConnectTo(simnic::kDevice0Address)));
    channels.push_back(Must(ConnectTo(simnic::kDevice1Address)));
  }
  for (const Channel& channel : channels) EXPECT_TRUE(Echoes(channel));
  EXPECT_EQ(simnic::LiveResources().pds, 2);
}

TEST_P(VerbsConnect, HooksSeeTheServersQueuePairNumber) {
  Start();
  EXPECT_EQ(opened_.items(), std::vector{Newest().server});
}

TEST_P(VerbsConnect, ClientThatStallsMidHandshakeDelaysNobody) {
  server_options_.handshake_timeout = kOutOfReach;
  simnic::Side stalled;
  ASSERT_NO_FATAL_FAILURE(ServeAStalledClient(stalled));
  EXPECT_TRUE(Echoes(Must(Connect())));
  EXPECT_THAT(stalled.Events(), testing::Contains(RDMA_CM_EVENT_ESTABLISHED));
  EXPECT_EQ(opened_.items().size(), 1);
}

TEST_P(VerbsConnect, ClientThatStallsMidHandshakeIsDroppedAtTheTimeout) {
  server_options_.handshake_timeout = absl::Milliseconds(5);
  simnic::Side stalled;
  ASSERT_NO_FATAL_FAILURE(ServeAStalledClient(stalled));
  ASSERT_TRUE(Eventually([] { return simnic::LastSettings().accept.has_value(); }));
  EXPECT_TRUE(
      Eventually([&] { return simnic::LiveQpNumbers() == std::vector{stalled.id->qp->qp_num}; }));
  EXPECT_TRUE(opened_.items().empty());
}

TEST_P(VerbsConnect, ThousandCyclesLeaveNothingBehind) {
  constexpr size_t kCycles = 1000;
  OpenClientLoops(channel_options_.poll);
  Serve();
  const simnic::Resources resources = simnic::LiveResources();
  const size_t descriptors = OpenDescriptors();
  for (size_t i = 0; i < kCycles; ++i) ASSERT_TRUE(Echoes(Must(Connect()), i));

  EXPECT_EQ(closed_.Await(kCycles).size(), kCycles);
  EXPECT_TRUE(Eventually([&] { return simnic::LiveResources() == resources; }))
      << simnic::LiveResources();
  EXPECT_TRUE(Eventually([&] { return OpenDescriptors() <= descriptors; }));
}

}  // namespace
}  // namespace darpc::test
