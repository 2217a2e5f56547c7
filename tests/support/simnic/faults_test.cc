// Shows that each scripted and random fault does what simnic.h says.

#include <unistd.h>

#include <set>
#include <thread>

#include "tests/support/simnic/connection_pair.h"

namespace darpc::simnic {
namespace {

class SimnicFaultTest : public ProfileTest {
 protected:
  uint32_t client_qp() const { return client_.id->qp->qp_num; }
  ibv_context* device() const { return client_.pd->context; }
};
SIMNIC_RUN_ON_EACH_PROFILE(SimnicFaultTest);

TEST_P(SimnicFaultTest, OnlyTheNthCallFails) {
  pair_.Route();
  FailNext(Call::kQueryDevice, EPERM, 2);
  ibv_device_attr limits;
  EXPECT_EQ(ibv_query_device(device(), &limits), 0);
  EXPECT_EQ(ibv_query_device(device(), &limits), EPERM);
  EXPECT_EQ(ibv_query_device(device(), &limits), 0);
  EXPECT_EQ(GetCounters().faults_injected, 1);
}

TEST_P(SimnicFaultTest, EachCallFailsInItsOwnWayAndLosesNothing) {
  pair_.Connect();
  for (const Call call : {Call::kAllocPd, Call::kPostRecv, Call::kPollCq, Call::kDisconnect}) {
    FailNext(call, EPERM);
  }
  EXPECT_EQ(ibv_alloc_pd(device()), nullptr);
  EXPECT_EQ(errno, EPERM);
  EXPECT_EQ(ErrorOf(rdma_disconnect(client_.id)), EPERM);
  EXPECT_EQ(server_.Receive(1), PostError(EPERM));
  ASSERT_EQ(server_.Receive(2), 0);
  ASSERT_EQ(client_.Send(3, "x"), 0);
  ibv_wc wc;
  EXPECT_EQ(ibv_poll_cq(server_.cq, 1, &wc), -EPERM);
  EXPECT_EQ(server_.Poll(), Outcomes{{2}});
}

TEST_P(SimnicFaultTest, PostFailsMidChainAndLeavesErrnoZero) {
  pair_.Connect();
  for (uint64_t n = 1; n <= 3; ++n) ASSERT_EQ(server_.Receive(n), 0);
  FailPostSendAt(1);
  ASSERT_EQ(client_.Send(1, "too short a chain"), 0);
  ibv_send_wr first = client_.MakeSend(2, "live");
  ibv_send_wr second = client_.MakeSend(3, "refused");
  first.next = &second;
  ibv_send_wr* bad = nullptr;
  errno = EINTR;
  EXPECT_EQ(ibv_post_send(client_.id->qp, &first, &bad), PostError(ENOMEM));
  EXPECT_EQ(errno, 0);
  EXPECT_EQ(bad, &second);
  EXPECT_EQ(server_.Poll(), (Outcomes{{1}, {2}}));
}

TEST_P(SimnicFaultTest, FailedDoorbellLeavesTheChainLive) {
  pair_.Connect();
  ASSERT_EQ(server_.Receive(1), 0);
  FailNextDoorbell();
  ibv_send_wr wr = client_.MakeSend(2, "x");
  ibv_send_wr* bad = &wr;
  EXPECT_NE(ibv_post_send(client_.id->qp, &wr, &bad), 0);
  EXPECT_EQ(bad, nullptr);
  EXPECT_EQ(server_.Poll(), Outcomes{{1}});
}

TEST_P(SimnicFaultTest, ReplyOvertakesAHeldSendCompletion) {
  pair_.Connect();
  HoldSendCompletions();
  ASSERT_EQ(client_.Receive(1), 0);
  ASSERT_EQ(server_.Receive(1), 0);
  ASSERT_EQ(client_.Send(2, "request"), 0);
  ASSERT_EQ(server_.Send(2, "reply"), 0);
  EXPECT_EQ(client_.Poll(), Outcomes{{1}});
  ReleaseSendCompletions();
  EXPECT_EQ(client_.Poll(), Outcomes{{2}});
}

TEST_P(SimnicFaultTest, HeldReadSeesTheSourceAsItIsOnRelease) {
  pair_.Connect();
  HoldDelivery();
  ASSERT_EQ(client_.Post(client_.MakeTransfer(IBV_WR_RDMA_READ, 1, server_, 1)), 0);
  EXPECT_EQ(client_.Poll(), Outcomes{});
  *server_.slot(1) = 'B';
  ReleaseDelivery();
  EXPECT_EQ(client_.Poll(), Outcomes{{1}});
  EXPECT_EQ(*client_.slot(1), 'B');
}

TEST_P(SimnicFaultTest, CompletionLandsBetweenAnEmptyPollAndArming) {
  pair_.Connect();
  ASSERT_EQ(server_.Receive(1), 0);
  ASSERT_EQ(ibv_req_notify_cq(server_.cq, 0), 0);
  RaceArming();
  ASSERT_EQ(client_.Send(2, "x"), 0);
  EXPECT_EQ(server_.Notifications(), 1);
  EXPECT_EQ(server_.Poll(), Outcomes{});
  ASSERT_EQ(ibv_req_notify_cq(server_.cq, 0), 0);
  EXPECT_EQ(server_.Notifications(), 0);
  EXPECT_EQ(server_.Poll(), Outcomes{{1}});
  EXPECT_EQ(GetCounters().arming_races, 1);
}

TEST_P(SimnicFaultTest, BrokenQpFailsItsOldestSendAndFlushesTheRest) {
  pair_.Connect();
  HoldDelivery();
  ASSERT_EQ(client_.Send(1, "x", 0), 0);
  ASSERT_EQ(client_.Send(2, "x", 0), 0);
  ASSERT_EQ(client_.Receive(3), 0);
  EXPECT_FALSE(BreakQp(0, IBV_WC_RETRY_EXC_ERR));
  EXPECT_TRUE(BreakQp(client_qp(), IBV_WC_RETRY_EXC_ERR));
  Outcomes expected = {{1, IBV_WC_RETRY_EXC_ERR}, {2, IBV_WC_WR_FLUSH_ERR}};
  expected.insert(iwarp() ? expected.begin() : expected.end(), {3, IBV_WC_WR_FLUSH_ERR});
  EXPECT_EQ(client_.Poll(), expected);
}

TEST_P(SimnicFaultTest, DestroyingAQpDropsItsUnfetchedEvents) {
  pair_.Connect();
  BreakQpWithEvent(client_qp(), IBV_EVENT_QP_REQ_ERR);
  EXPECT_TRUE(IsReadable(device()->async_fd));
  client_.DestroyId();
  EXPECT_FALSE(IsReadable(device()->async_fd));
}

TEST_P(SimnicFaultTest, BrokenCqYieldsNothing) {
  pair_.Connect();
  ASSERT_EQ(client_.Receive(1), 0);
  ASSERT_TRUE(BreakCqOf(client_qp()));
  EXPECT_EQ(AsyncEvents(device()), (AsyncEventTypes{IBV_EVENT_CQ_ERR, IBV_EVENT_QP_FATAL}));
  EXPECT_EQ(client_.Poll(), Outcomes{});
}

TEST_P(SimnicFaultTest, CutConnectionIsSilentUntilRetriesRunOut) {
  pair_.Connect();
  ASSERT_TRUE(CutConnection(server_.id->qp->qp_num, AfterCut::kRetryExceeded));
  server_.DestroyId();
  ASSERT_EQ(client_.Send(1, "x"), 0);
  EXPECT_EQ(client_.Await(1), (Outcomes{{1, IBV_WC_RETRY_EXC_ERR}}));
  EXPECT_EQ(client_.Events(), EventTypes{});
}

TEST(SimnicCutTest, HungSendOutlastsALaterOnesRetries) {
  ConnectionPair pair(Profile::kMlx5);
  pair.Connect();
  CutConnection(pair.client.id->qp->qp_num, AfterCut::kHang);
  CutConnection(pair.server.id->qp->qp_num, AfterCut::kRetryExceeded);
  ASSERT_EQ(pair.client.Send(1, "x"), 0);
  ASSERT_EQ(pair.server.Send(1, "x"), 0);
  EXPECT_EQ(pair.server.Await(1), (Outcomes{{1, IBV_WC_RETRY_EXC_ERR}}));
  EXPECT_EQ(pair.client.Poll(), Outcomes{});
}

TEST_P(SimnicFaultTest, EmptySendsCanBeDropped) {
  pair_.Connect();
  for (uint64_t n = 1; n <= 3; ++n) ASSERT_EQ(server_.Receive(n), 0);
  ASSERT_EQ(client_.Send(1, ""), 0);
  DropEmptySends(true);
  ASSERT_EQ(client_.Send(2, "x"), 0);
  ASSERT_EQ(client_.Send(3, ""), 0);
  EXPECT_EQ(client_.Await(3), (Outcomes{{1}, {2}, {3, IBV_WC_RETRY_EXC_ERR}}));
  EXPECT_EQ(server_.Poll(), (Outcomes{{1}, {2}}));
}

TEST_P(SimnicFaultTest, PortGoesDownAndComesBack) {
  pair_.Connect();
  SetPortDown(0);
  ibv_port_attr port;
  ASSERT_EQ(ibv_query_port(device(), 1, &port), 0);
  EXPECT_EQ(port.state, IBV_PORT_DOWN);
  ASSERT_EQ(client_.Send(1, "x"), 0);
  EXPECT_EQ(client_.Await(1), (Outcomes{{1, IBV_WC_RETRY_EXC_ERR}}));
  client_.DestroyId();
  server_.DestroyId();
  client_.id = client_.NewId();
  ASSERT_EQ(Resolve(client_.id, kDevice0Address, 1), 0);
  EXPECT_EQ(client_.NextEvent().status, -ENETUNREACH);
  client_.DestroyId();
  SetPortUp(0);
  EXPECT_EQ(AsyncEvents(device()), (AsyncEventTypes{IBV_EVENT_PORT_ERR, IBV_EVENT_PORT_ACTIVE}));
  pair_.Connect();
}

TEST_P(SimnicFaultTest, FailedDeviceFlushesAndMakesNothingUntilRestored) {
  pair_.Connect();
  ASSERT_EQ(client_.Receive(1), 0);
  FailDevice(0);
  EXPECT_EQ(AsyncEvents(device()), AsyncEventTypes{IBV_EVENT_DEVICE_FATAL});
  EXPECT_EQ(client_.Poll(), (Outcomes{{1, IBV_WC_WR_FLUSH_ERR}}));
  rdma_destroy_qp(client_.id);
  EXPECT_EQ(ErrorOf(client_.CreateQp()), EIO);
  RestoreDevice(0);
  EXPECT_EQ(client_.CreateQp(), 0);
}

TEST_P(SimnicFaultTest, RemovedDeviceTellsItsIdsAndSparesAWildcardListener) {
  pair_.Listen("0.0.0.0");
  pair_.Connect();
  ASSERT_EQ(client_.Receive(1), 0);
  RemoveDevice(0);
  EXPECT_EQ(client_.Events(), EventTypes{RDMA_CM_EVENT_DEVICE_REMOVAL});
  EXPECT_EQ(server_.Events(), EventTypes{RDMA_CM_EVENT_DEVICE_REMOVAL});
  EXPECT_EQ(client_.Poll(), Outcomes{});
  EXPECT_EQ(ibv_dereg_mr(std::exchange(client_.mr, nullptr)), EIO);
  EXPECT_EQ(LiveResources().mrs, 1);

  Side other;
  other.id = other.NewId();
  ASSERT_EQ(Resolve(other.id, kDevice0Address, pair_.port()), 0);
  EXPECT_EQ(other.NextEvent().status, -ENODEV);
  ASSERT_EQ(Resolve(other.id, kDevice1Address, pair_.port()), 0);
  ASSERT_EQ(rdma_resolve_route(other.id, 1000), 0);
  ASSERT_EQ(other.CreateQp(), 0);
  ASSERT_EQ(rdma_connect(other.id, &other.param), 0);
  EXPECT_TRUE(IsReadable(server_.events->fd));
}

TEST(SimnicLockedMemoryTest, EachRegistrationOfAPageCounts) {
  ConnectionPair pair(Profile::kIwarp);
  pair.Route();
  Side& end = pair.client;
  ibv_dereg_mr(end.mr);
  SetLockedMemoryLimit(getpagesize());
  end.mr = ibv_reg_mr(end.pd, end.slot(0), 1, 0);
  ASSERT_NE(end.mr, nullptr);
  EXPECT_EQ(ibv_reg_mr(end.pd, end.slot(0), 1, 0), nullptr);
  EXPECT_EQ(errno, ENOMEM);
  SetLockedMemoryLimit(0);
  EXPECT_EQ(ibv_reg_mr(end.pd, end.slot(0), 1, 0), nullptr);
  EXPECT_EQ(errno, EPERM);
}

TEST_P(SimnicFaultTest, QueuesCountAsLockedMemoryExceptOnIwarp) {
  pair_.Route();
  rdma_destroy_qp(client_.id);
  SetLockedMemoryLimit(1);
  EXPECT_EQ(ErrorOf(client_.CreateQp()), iwarp() ? 0 : ENOMEM);
}

TEST_P(SimnicFaultTest, SeedDecidesWhichCallsFail) {
  pair_.Route();
  const auto results = [&](uint64_t seed) {
    SetFaults({seed, {.call_fails = 0.5}});
    std::vector<int> errors(64);
    ibv_device_attr limits;
    for (int& error : errors) error = ibv_query_device(device(), &limits);
    return errors;
  };
  EXPECT_EQ(results(1), results(1));
  EXPECT_NE(results(1), results(2));
}

TEST_P(SimnicFaultTest, RandomPostsAndPollsFail) {
  pair_.Connect();
  SetFaults({1, {.post_fails = 1, .poll_fails = 1}});
  EXPECT_EQ(client_.Send(1, "x"), PostError(ENOMEM));
  EXPECT_EQ(client_.Receive(1), PostError(ENOMEM));
  EXPECT_EQ(ibv_req_notify_cq(client_.cq, 0), EIO);
}

TEST(SimnicRandomFaultTest, ConnectsEndInEveryKindOfError) {
  ConnectionPair pair(Profile::kMlx5);
  std::set<std::pair<rdma_cm_event_type, int>> endings;
  for (uint64_t seed = 0; seed < 64; ++seed) {
    SetFaults({});
    pair.Route();
    SetFaults({seed, {.connect_fails = 1}});
    ASSERT_EQ(rdma_connect(pair.client.id, &pair.client.param), 0);
    const Event event = pair.client.NextEvent();
    endings.emplace(event.type, event.status);
    pair.client.DestroyId();
  }
  EXPECT_EQ(endings, (decltype(endings){{RDMA_CM_EVENT_REJECTED, 4},
                                        {RDMA_CM_EVENT_REJECTED, 10},
                                        {RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT},
                                        {RDMA_CM_EVENT_CONNECT_ERROR, -ECONNABORTED}}));
}

TEST_P(SimnicFaultTest, PeersVanishAtRandom) {
  pair_.Connect();
  SetFaults({1, {.peer_vanishes = 1}});
  ASSERT_EQ(client_.Send(1, "x"), 0);
  EXPECT_EQ(client_.Await(1), (Outcomes{{1, IBV_WC_RETRY_EXC_ERR}}));
}

TEST_P(SimnicFaultTest, QpsBreakAtRandomAndEveryRequestStillCompletes) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    SetFaults({seed, {.qp_breaks = 1}});
    pair_.Connect();
    ASSERT_EQ(client_.Post(client_.MakeTransfer(IBV_WR_RDMA_READ, 1, server_, 1)), 0);
    const Outcomes outcomes = client_.Await(1);
    ASSERT_EQ(outcomes.size(), 1);
    EXPECT_NE(outcomes[0].status, IBV_WC_SUCCESS);
    client_.DestroyId();
    server_.DestroyId();
  }
}

TEST_P(SimnicFaultTest, TeardownWithWorkInFlightWhileAnotherThreadPollsIsNoViolation) {
  // Room for all that destroyed QPs can leave behind, however late the poller runs.
  client_.cq_entries = server_.cq_entries = 255;
  pair_.Connect();
  const std::jthread poller([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      client_.Poll();
      server_.Poll();
      std::this_thread::yield();
    }
  });
  for (uint64_t seed = 0; seed < 100; ++seed) {
    ASSERT_EQ(server_.Receive(1), 0);
    SetFaults({seed, {.delay = 0.3, .qp_breaks = 0.2, .peer_vanishes = 0.2}});
    client_.Post(client_.MakeTransfer(IBV_WR_RDMA_READ, 2, server_, 8));
    client_.Send(3, "in flight");
    SetFaults({});
    rdma_disconnect(client_.id);
    client_.DestroyId();
    server_.DestroyId();
    pair_.Connect();
  }
  EXPECT_THAT(Violations(), testing::IsEmpty());
}

// Each side sleeps on its channel, so only the simulation's own thread can end a delay.
TEST_P(SimnicFaultTest, DelayedPingPongBetweenTwoSleepersLosesNothing) {
  constexpr uint64_t kRounds = 40;
  constexpr uint64_t kSendSlot = 0;
  constexpr uint64_t kReceiveSlot = 1;
  server_.cap.max_recv_wr = 1;
  pair_.Connect();
  SetFaults({7, {.delay = 0.3}});
  ASSERT_EQ(server_.Receive(kReceiveSlot), 0);
  const std::jthread echo([&] {
    for (uint64_t round = 0; round < kRounds; ++round) {
      // The previous reply's completion and this request's, in either order.
      server_.Await(round == 0 ? 1 : 2);
      const std::string text = server_.Text(kReceiveSlot, 4);
      server_.Receive(kReceiveSlot);
      server_.Send(kSendSlot, text);
    }
  });
  for (uint64_t round = 0; round < kRounds; ++round) {
    const std::string text = std::to_string(1000 + round);
    ASSERT_EQ(client_.Receive(kReceiveSlot), 0);
    ASSERT_EQ(client_.Send(kSendSlot, text), 0);
    ASSERT_EQ(client_.Await(2).size(), 2);
    ASSERT_EQ(client_.Text(kReceiveSlot, 4), text);
  }
  EXPECT_GT(GetCounters().faults_injected, 0);
}

}  // namespace
}  // namespace darpc::simnic
