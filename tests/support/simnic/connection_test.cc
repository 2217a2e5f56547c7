// How the simulation resolves, connects and disconnects.

#include <fcntl.h>

#include <thread>

#include "tests/support/simnic/address.h"
#include "tests/support/simnic/connection_pair.h"

namespace darpc::simnic {
namespace {

using SimnicConnectionTest = ProfileTest;
SIMNIC_RUN_ON_EACH_PROFILE(SimnicConnectionTest);

void SetPrivateData(Side& end, std::string_view data) {
  end.param.private_data = data.data();
  end.param.private_data_len = static_cast<uint8_t>(data.size());
}

std::string Padded(std::string data, size_t length) {
  data.resize(length);
  return data;
}

void TurnOn(rdma_cm_id* id, int option) {
  int on = 1;
  EXPECT_EQ(rdma_set_option(id, RDMA_OPTION_ID, option, &on, sizeof on), 0);
}

TEST_P(SimnicConnectionTest, ListsTwoDevicesOfTheProfile) {
  int count = 0;
  ibv_context** list = rdma_get_devices(&count);
  ASSERT_EQ(count, 2);
  EXPECT_STREQ(ibv_get_device_name(list[1]->device), "sim_1");
  EXPECT_EQ(list[0]->device->transport_type, iwarp() ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB);
  EXPECT_EQ(list[2], nullptr);
  rdma_free_devices(list);
}

TEST_P(SimnicConnectionTest, CountsLiveResources) {
  pair_.Connect();
  EXPECT_EQ(LiveResources(), (Resources{.ids = 3,
                                        .event_channels = 2,
                                        .pds = 2,
                                        .mrs = 2,
                                        .registered_bytes = 2 * client_.memory.size(),
                                        .cqs = 2,
                                        .completion_channels = 2,
                                        .qps = 2}));
  EXPECT_EQ(LiveQpNumbers(), (std::vector{client_.id->qp->qp_num, server_.id->qp->qp_num}));
}

TEST_P(SimnicConnectionTest, RemembersTheLastSettings) {
  pair_.Listen(kDevice0Address, 77);
  pair_.Route();
  uint8_t value = 14;
  rdma_set_option(client_.id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &value, 1);
  value = 106;
  rdma_set_option(client_.id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &value, 1);
  client_.param.retry_count = 6;
  server_.param.rnr_retry_count = 3;
  pair_.Connect();
  const Settings settings = LastSettings();
  EXPECT_EQ(settings.backlog, 77);
  EXPECT_EQ(settings.ack_timeout, 14);
  EXPECT_EQ(settings.tos, 106);
  EXPECT_EQ(settings.connect->retry_count, 6);
  EXPECT_EQ(settings.accept->rnr_retry_count, 3);
}

TEST_P(SimnicConnectionTest, EachBadAddressHasItsOwnError) {
  client_.id = client_.NewId();
  for (const auto& [host, error] : {std::pair{kUnroutableAddress, ENETUNREACH},
                                    {kNoDeviceAddress, ENODEV},
                                    {"127.0.0.1", ENODEV},
                                    {"192.0.2.77", ETIMEDOUT}}) {
    ASSERT_EQ(Resolve(client_.id, host, 1), 0);
    const Event event = client_.NextEvent();
    EXPECT_EQ(event.type, RDMA_CM_EVENT_ADDR_ERROR) << host;
    EXPECT_EQ(event.status, -error) << host;
  }
  ASSERT_EQ(Resolve(client_.id, kNoPathAddress, 1), 0);
  ASSERT_EQ(rdma_resolve_route(client_.id, 1000), 0);
  EXPECT_EQ(client_.Events(), (EventTypes{RDMA_CM_EVENT_ADDR_RESOLVED, RDMA_CM_EVENT_ROUTE_ERROR}));
}

TEST_P(SimnicConnectionTest, BlackHoleNeverAnswers) {
  pair_.Listen("0.0.0.0");
  pair_.Route(kBlackHoleAddress);
  ASSERT_EQ(rdma_connect(client_.id, &client_.param), 0);
  EXPECT_EQ(client_.Events(), EventTypes{});
  EXPECT_EQ(server_.Events(), EventTypes{});
}

TEST_P(SimnicConnectionTest, BindRefusesForeignAndTakenAddresses) {
  pair_.Listen();
  server_.id = server_.NewId();
  TurnOn(server_.id, RDMA_OPTION_ID_REUSEADDR);
  EXPECT_EQ(ErrorOf(Bind(server_.id, kNoDeviceAddress)), ENODEV);
  EXPECT_EQ(ErrorOf(Bind(server_.id, "192.0.2.77")), EADDRNOTAVAIL);
  EXPECT_EQ(ErrorOf(Bind(server_.id, "0.0.0.0", pair_.port())), EADDRINUSE);
  EXPECT_EQ(Bind(server_.id, kDevice1Address, pair_.port()), 0);
}

TEST_P(SimnicConnectionTest, ReuseAddrSharesAPortUntilOneListens) {
  for (Side* end : {&client_, &server_}) {
    end->id = end->NewId();
    TurnOn(end->id, RDMA_OPTION_ID_REUSEADDR);
    ASSERT_EQ(Bind(end->id, kDevice0Address, 9060), 0);
  }
  EXPECT_EQ(rdma_listen(server_.id, 1), 0);
  EXPECT_EQ(ErrorOf(rdma_listen(client_.id, 1)), EADDRINUSE);
}

TEST_P(SimnicConnectionTest, WildcardListenerHasNoDeviceAndAcceptsOnAny) {
  pair_.Listen("::");
  pair_.listener->context = this;
  pair_.Route(kDevice1Address);
  pair_.Request();
  EXPECT_EQ(pair_.listener->verbs, nullptr);
  EXPECT_STREQ(ibv_get_device_name(server_.id->verbs->device), "sim_1");
  EXPECT_EQ(server_.id->port_num, 1);
  EXPECT_EQ(server_.id->context, this);
  EXPECT_EQ(Address::From(rdma_get_peer_addr(server_.id))->host, kDevice1Address);
  EXPECT_EQ(rdma_get_dst_port(server_.id), rdma_get_src_port(client_.id));
}

TEST_P(SimnicConnectionTest, AfOnlyListenerTakesOnlyIpv6) {
  pair_.listener = server_.NewId();
  TurnOn(pair_.listener, RDMA_OPTION_ID_AFONLY);
  ASSERT_EQ(Bind(pair_.listener, "::"), 0);
  ASSERT_EQ(rdma_listen(pair_.listener, 1), 0);
  pair_.Route(kDevice0Address);
  ASSERT_EQ(rdma_connect(client_.id, &client_.param), 0);
  EXPECT_EQ(client_.Events(), EventTypes{RDMA_CM_EVENT_REJECTED});
  client_.DestroyId();
  pair_.Route(kDevice0AddressV6);
  pair_.Connect();
  EXPECT_EQ(rdma_get_peer_addr(server_.id)->sa_family, AF_INET6);
}

TEST_P(SimnicConnectionTest, PrivateDataIsPaddedExceptOnIwarp) {
  SetPrivateData(client_, "hello");
  EXPECT_EQ(pair_.Request().data, Padded("hello", iwarp() ? 5 : 56));
  const Event established = pair_.Accept();
  EXPECT_EQ(established.param.private_data == nullptr, iwarp());
  EXPECT_EQ(established.data, Padded("", iwarp() ? 0 : 196));
}

TEST_P(SimnicConnectionTest, PrivateDataCanBeRewrittenOnce) {
  RewriteNextPrivateData(Call::kConnect, [](std::string& data) { data[1] = '9'; });
  SetPrivateData(client_, "v1");
  EXPECT_THAT(pair_.Request().data, testing::StartsWith("v9"));
  client_.DestroyId();
  server_.DestroyId();
  EXPECT_THAT(pair_.Request().data, testing::StartsWith("v1"));
}

TEST_P(SimnicConnectionTest, ReadDepthsArriveSwapped) {
  client_.param.responder_resources = 0;
  const rdma_conn_param seen = pair_.Request().param;
  EXPECT_EQ(seen.initiator_depth, 0);
  EXPECT_EQ(seen.responder_resources, iwarp() ? 0 : 1);
}

TEST_P(SimnicConnectionTest, NoListenerRejects) {
  pair_.Route(kDevice1Address);
  ASSERT_EQ(rdma_connect(client_.id, &client_.param), 0);
  const Event event = client_.NextEvent();
  EXPECT_EQ(event.type, RDMA_CM_EVENT_REJECTED);
  EXPECT_EQ(event.status, iwarp() ? -ECONNREFUSED : 8);
}

TEST_P(SimnicConnectionTest, RejectCarriesDataAndFlushesWhenFetched) {
  pair_.Request();
  ASSERT_EQ(client_.Receive(1), 0);
  ASSERT_EQ(rdma_reject(server_.id, "no", 2), 0);
  EXPECT_EQ(client_.Poll(), Outcomes{});
  const Event event = client_.NextEvent();
  EXPECT_EQ(event.status, iwarp() ? -ECONNREFUSED : 28);
  EXPECT_EQ(event.data, Padded("no", iwarp() ? 2 : 148));
  EXPECT_EQ(client_.Poll(), (Outcomes{{1, IBV_WC_WR_FLUSH_ERR}}));
}

TEST_P(SimnicConnectionTest, DestroyingAListenerRejectsItsUnfetchedRequests) {
  pair_.Route();
  ASSERT_EQ(rdma_connect(client_.id, &client_.param), 0);
  ASSERT_EQ(rdma_destroy_id(std::exchange(pair_.listener, nullptr)), 0);
  EXPECT_EQ(client_.NextEvent().status, iwarp() ? -ECONNRESET : 28);
  EXPECT_EQ(server_.Events(), EventTypes{});
}

TEST_P(SimnicConnectionTest, BacklogCapsUnfetchedRequests) {
  pair_.Listen(kDevice0Address, 1);
  pair_.Route();
  ASSERT_EQ(rdma_connect(client_.id, &client_.param), 0);
  client_.DestroyId();
  pair_.Route();
  ASSERT_EQ(rdma_connect(client_.id, &client_.param), 0);
  EXPECT_EQ(client_.Events(), EventTypes{RDMA_CM_EVENT_REJECTED});
}

TEST_P(SimnicConnectionTest, AcceptFailsIfTheClientHasLeft) {
  pair_.Request();
  client_.DestroyId();
  EXPECT_EQ(server_.Events(), EventTypes{});
  EXPECT_EQ(ErrorOf(rdma_accept(server_.id, &server_.param)), iwarp() ? ECONNRESET : EINVAL);
}

TEST_P(SimnicConnectionTest, ClientThatLeavesBeforeFetchingEstablishedIsReported) {
  pair_.Request();
  ASSERT_EQ(rdma_accept(server_.id, &server_.param), 0);
  client_.DestroyId();
  EXPECT_EQ(client_.Events(), EventTypes{});
  EXPECT_EQ(server_.Events(),
            (iwarp() ? EventTypes{RDMA_CM_EVENT_ESTABLISHED, RDMA_CM_EVENT_DISCONNECTED}
                     : EventTypes{RDMA_CM_EVENT_REJECTED}));
}

TEST(SimnicEstablishmentTest, ReceiveCompletesBeforeEstablishedOnMinimal) {
  ConnectionPair pair(Profile::kMinimal);
  pair.Accept();
  ASSERT_EQ(pair.server.Receive(1), 0);
  ASSERT_EQ(pair.client.Send(2, "first"), 0);
  EXPECT_EQ(pair.server.Poll(), Outcomes{{1}});
  EXPECT_EQ(pair.server.Events(), EventTypes{});
  EXPECT_EQ(AsyncEvents(pair.server.id->verbs), AsyncEventTypes{IBV_EVENT_COMM_EST});
  EXPECT_EQ(rdma_notify(pair.server.id, IBV_EVENT_COMM_EST), 0);
  EXPECT_EQ(pair.server.Events(), EventTypes{RDMA_CM_EVENT_ESTABLISHED});
  EXPECT_EQ(ErrorOf(rdma_notify(pair.server.id, IBV_EVENT_COMM_EST)), EISCONN);
}

TEST(SimnicEstablishmentTest, EarlySendWaitsForTheClientToFetchEstablished) {
  ConnectionPair pair(Profile::kMlx5);
  pair.Request();
  ASSERT_EQ(pair.client.Receive(1), 0);
  ASSERT_EQ(rdma_accept(pair.server.id, &pair.server.param), 0);
  ASSERT_EQ(pair.server.Send(2, "early"), 0);
  EXPECT_EQ(pair.client.Poll(), Outcomes{});
  EXPECT_EQ(pair.client.Events(), EventTypes{RDMA_CM_EVENT_ESTABLISHED});
  EXPECT_EQ(pair.client.Poll(), Outcomes{{1}});
}

TEST_P(SimnicConnectionTest, OnlyOwnDisconnectFlushesAndNeverOnIwarp) {
  pair_.Connect();
  ASSERT_EQ(server_.Receive(1), 0);
  ASSERT_EQ(rdma_disconnect(client_.id), 0);
  EXPECT_EQ(server_.Events(), EventTypes{RDMA_CM_EVENT_DISCONNECTED});
  EXPECT_EQ(server_.Poll(), Outcomes{});
  ASSERT_EQ(rdma_disconnect(server_.id), 0);
  EXPECT_EQ(server_.Poll(), (iwarp() ? Outcomes{} : Outcomes{{1, IBV_WC_WR_FLUSH_ERR}}));
}

TEST_P(SimnicConnectionTest, TimewaitExitNeverComesOnIwarp) {
  pair_.Connect();
  ASSERT_EQ(rdma_disconnect(client_.id), 0);
  ASSERT_EQ(rdma_disconnect(server_.id), 0);
  EventTypes expected = {RDMA_CM_EVENT_DISCONNECTED};
  if (!iwarp()) expected.push_back(RDMA_CM_EVENT_TIMEWAIT_EXIT);
  EXPECT_EQ(client_.Events(), expected);
  EXPECT_EQ(server_.Events(), expected);
}

TEST_P(SimnicConnectionTest, DestroyingAConnectedIdDisconnectsItsPeer) {
  pair_.Connect();
  server_.DestroyId();
  EXPECT_EQ(client_.Events(), EventTypes{RDMA_CM_EVENT_DISCONNECTED});
}

TEST_P(SimnicConnectionTest, FetchBlocksUnlessTheDescriptorIsNonBlocking) {
  rdma_cm_event* event = nullptr;
  EXPECT_EQ(ErrorOf(rdma_get_cm_event(client_.events, &event)), EAGAIN);
  fcntl(client_.events->fd, F_SETFL, 0);
  client_.id = client_.NewId();
  const std::jthread resolver([&] { Resolve(client_.id, kDevice0Address, 1); });
  EXPECT_EQ(client_.NextEvent().type, RDMA_CM_EVENT_ADDR_RESOLVED);
}

}  // namespace
}  // namespace darpc::simnic
