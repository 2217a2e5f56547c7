// How the simulation carries requests and completes them.

#include <cstring>

#include "tests/support/simnic/connection_pair.h"

namespace darpc::simnic {
namespace {

using SimnicDataPathTest = ProfileTest;
SIMNIC_RUN_ON_EACH_PROFILE(SimnicDataPathTest);

TEST_P(SimnicDataPathTest, ChainArrivesInOrderForOneDoorbell) {
  pair_.Connect();
  ASSERT_EQ(server_.Receive(1), 0);
  ASSERT_EQ(server_.Receive(2), 0);
  ibv_send_wr first = client_.MakeSend(3, "one");
  ibv_send_wr second = client_.MakeSend(4, "two");
  first.send_flags = 0;
  first.next = &second;
  ASSERT_EQ(client_.Post(first), 0);
  EXPECT_EQ(client_.Poll(), Outcomes{{4}});
  EXPECT_EQ(server_.Poll(), (Outcomes{{1}, {2}}));
  EXPECT_EQ(server_.Text(1, 3) + server_.Text(2, 3), "onetwo");
  const Counters counters = GetCounters();
  EXPECT_EQ(counters.post_send_calls, 1);
  EXPECT_EQ(counters.sends, 2);
  EXPECT_EQ(counters.signalled_sends, 1);
  EXPECT_EQ(counters.post_recv_calls, 2);
  EXPECT_EQ(counters.cqs_created, 2);
  EXPECT_EQ(counters.most_qps_on_one_cq, 1);
}

TEST_P(SimnicDataPathTest, UndefinedCompletionFieldsMislead) {
  pair_.Connect();
  ASSERT_EQ(server_.Receive(1), 0);
  ASSERT_EQ(server_.Receive(2), 0);
  ASSERT_EQ(client_.Send(3, "abc"), 0);
  BreakQpWithEvent(server_.id->qp->qp_num, IBV_EVENT_QP_FATAL);
  EXPECT_NE(client_.PollWcs().at(0).byte_len, 3);
  const std::vector<ibv_wc> wcs = server_.PollWcs();
  ASSERT_EQ(wcs.size(), 2);
  EXPECT_EQ(wcs[0].opcode, IBV_WC_RECV);
  EXPECT_EQ(wcs[0].byte_len, 3);
  EXPECT_EQ(wcs[0].wc_flags, GetParam() == Profile::kMinimal ? IBV_WC_GRH : 0);
  EXPECT_EQ(wcs[1].qp_num, server_.id->qp->qp_num);
  EXPECT_NE(wcs[1].opcode, IBV_WC_RECV);
}

TEST_P(SimnicDataPathTest, SmallPayloadArrivesDuringPollExceptOnIwarp) {
  pair_.Connect();
  ASSERT_EQ(server_.Receive(1), 0);
  ASSERT_EQ(client_.Send(2, "small"), 0);
  EXPECT_EQ(server_.Text(1, 5) == "small", iwarp());
  EXPECT_EQ(server_.Poll(), Outcomes{{1}});
  EXPECT_EQ(server_.Text(1, 5), "small");
}

TEST_P(SimnicDataPathTest, PostingAReceiveSpoilsItsBuffer) {
  pair_.Connect();
  std::strcpy(server_.slot(1), "unparsed");
  ASSERT_EQ(server_.Receive(1), 0);
  EXPECT_NE(server_.Text(1, 8), "unparsed");
}

TEST_P(SimnicDataPathTest, InlineLimitIsFoundByProbing) {
  pair_.Route();
  rdma_destroy_qp(client_.id);
  client_.cap.max_inline_data = 256;
  while (ErrorOf(client_.CreateQp()) == EINVAL) client_.cap.max_inline_data /= 2;
  const uint32_t on_infiniband = GetParam() == Profile::kMlx5 ? 128 : 0;
  EXPECT_EQ(client_.cap.max_inline_data, iwarp() ? 32 : on_infiniband);
}

TEST(SimnicBufferTest, InlineBufferNeedsNoKeyAndIsFreeAtOnce) {
  ConnectionPair pair(Profile::kMlx5);
  pair.client.cap.max_inline_data = 16;
  pair.Connect();
  ASSERT_EQ(pair.server.Receive(1), 0);
  HoldDelivery();
  ibv_send_wr wr = pair.client.MakeSend(2, "old");
  wr.send_flags |= IBV_SEND_INLINE;
  wr.sg_list->lkey = 0;
  ASSERT_EQ(pair.client.Post(wr), 0);
  std::strcpy(pair.client.slot(2), "new");
  ReleaseDelivery();
  EXPECT_EQ(pair.client.Poll(), Outcomes{{2}});
  EXPECT_EQ(pair.server.Poll(), Outcomes{{1}});
  EXPECT_EQ(pair.server.Text(1, 3), "old");
  EXPECT_EQ(GetCounters().inline_sends, 1);
}

TEST(SimnicBufferTest, GathersEverySge) {
  ConnectionPair pair(Profile::kMlx5);
  pair.client.cap.max_send_sge = 2;
  pair.Connect();
  ASSERT_EQ(pair.server.Receive(1), 0);
  ibv_send_wr wr = pair.client.MakeSend(2, "head");
  pair.client.MakeSend(3, "tail");
  wr.num_sge = 2;
  ASSERT_EQ(pair.client.Post(wr), 0);
  EXPECT_EQ(pair.server.Poll(), Outcomes{{1}});
  EXPECT_EQ(pair.server.Text(1, 8), "headtail");
}

TEST_P(SimnicDataPathTest, PollingASignalledSendFreesTheSlotsBeforeIt) {
  pair_.Connect();
  for (int round = 0; round < 3; ++round) {
    for (uint64_t n = 0; n < 4; ++n) {
      ASSERT_EQ(server_.Receive(n), 0);
      ASSERT_EQ(client_.Send(n, "x", n == 3 ? IBV_SEND_SIGNALED : 0), 0);
    }
    EXPECT_EQ(client_.Poll(), Outcomes{{3}});
    EXPECT_EQ(server_.Poll().size(), 4);
  }
}

TEST_P(SimnicDataPathTest, ReadsBeyondTheDepthQueueAndWakeASleeper) {
  pair_.Connect();
  for (uint64_t n = 1; n <= 3; ++n) {
    *server_.slot(n) = static_cast<char>('0' + n);
    ASSERT_EQ(client_.Post(client_.MakeTransfer(IBV_WR_RDMA_READ, n, server_, 1)), 0);
  }
  EXPECT_EQ(client_.Await(3), (Outcomes{{1}, {2}, {3}}));
  EXPECT_EQ(client_.Text(1, 1) + client_.Text(2, 1) + client_.Text(3, 1), "123");
  EXPECT_EQ(GetCounters().reads, 3);
}

// Posts a READ and then a SEND, on which the server reuses the source. Returns what was read.
std::string ReadThenRelease(unsigned release_flags) {
  ConnectionPair pair(Profile::kMlx5);
  pair.Connect();
  std::strcpy(pair.server.slot(1), "old");
  EXPECT_EQ(pair.server.Receive(2), 0);
  EXPECT_EQ(pair.client.Post(pair.client.MakeTransfer(IBV_WR_RDMA_READ, 1, pair.server, 3)), 0);
  EXPECT_EQ(pair.client.Send(2, "release", release_flags), 0);
  if (!pair.server.Poll().empty()) std::strcpy(pair.server.slot(1), "new");
  EXPECT_EQ(pair.client.Await(2), (Outcomes{{1}, {2}}));
  return pair.client.Text(1, 3);
}

TEST(SimnicOrderingTest, SendOvertakesAReadUnlessFenced) {
  EXPECT_EQ(ReadThenRelease(IBV_SEND_SIGNALED), "new");
  EXPECT_EQ(ReadThenRelease(IBV_SEND_SIGNALED | IBV_SEND_FENCE), "old");
}

TEST(SimnicOrderingTest, WriteShowsItsLastByteFirstAndIsWholeBeforeALaterSend) {
  ConnectionPair pair(Profile::kMlx5);
  pair.Connect();
  std::strcpy(pair.client.slot(1), "abcd");
  ASSERT_EQ(pair.client.Post(pair.client.MakeTransfer(IBV_WR_RDMA_WRITE, 1, pair.server, 4)), 0);
  EXPECT_EQ(pair.server.Text(1, 4), "...d");
  ASSERT_EQ(pair.server.Receive(2), 0);
  ASSERT_EQ(pair.client.Send(2, "done"), 0);
  EXPECT_EQ(pair.server.Poll(), Outcomes{{2}});
  EXPECT_EQ(pair.server.Text(1, 4), "abcd");
}

TEST_P(SimnicDataPathTest, RevokedKeyBreaksBothSidesWithoutAViolation) {
  pair_.Connect();
  const ibv_send_wr read = client_.MakeTransfer(IBV_WR_RDMA_READ, 1, server_, 8);
  ASSERT_EQ(ibv_dereg_mr(std::exchange(server_.mr, nullptr)), 0);
  ASSERT_EQ(client_.Post(read), 0);
  EXPECT_EQ(client_.Poll(), (Outcomes{{1, IBV_WC_REM_ACCESS_ERR}}));
  EXPECT_EQ(AsyncEvents(server_.id->verbs), AsyncEventTypes{IBV_EVENT_QP_ACCESS_ERR});
}

TEST_P(SimnicDataPathTest, SendToADeadPeerSucceedsOnlyOnIwarp) {
  pair_.Connect();
  server_.DestroyId();
  ASSERT_EQ(client_.Send(1, "lost"), 0);
  EXPECT_EQ(client_.Await(1), (Outcomes{{1, iwarp() ? IBV_WC_SUCCESS : IBV_WC_RETRY_EXC_ERR}}));
}

TEST_P(SimnicDataPathTest, ArmingIsOneShotAndCoversOnlyNewCompletions) {
  pair_.Connect();
  for (uint64_t n = 1; n <= 3; ++n) ASSERT_EQ(server_.Receive(n), 0);
  ASSERT_EQ(client_.Send(1, "before"), 0);
  ASSERT_EQ(ibv_req_notify_cq(server_.cq, 0), 0);
  EXPECT_FALSE(IsReadable(server_.channel->fd));
  ASSERT_EQ(client_.Send(2, "after"), 0);
  ASSERT_EQ(client_.Send(3, "later"), 0);
  EXPECT_TRUE(IsReadable(server_.channel->fd));
  EXPECT_EQ(server_.Notifications(), 1);
  EXPECT_FALSE(IsReadable(server_.channel->fd));
}

TEST_P(SimnicDataPathTest, PostInTheErrorStateIsFlushedOrRefused) {
  pair_.Connect();
  BreakQp(client_.id->qp->qp_num, IBV_WC_GENERAL_ERR);
  const bool takes_sends = GetParam() == Profile::kMlx5;
  EXPECT_EQ(client_.Send(1, "x", 0), takes_sends ? 0 : PostError(EINVAL));
  EXPECT_EQ(client_.Receive(2), iwarp() ? -EINVAL : 0);
  Outcomes flushed;
  if (takes_sends) flushed.push_back({1, IBV_WC_WR_FLUSH_ERR});
  if (!iwarp()) flushed.push_back({2, IBV_WC_WR_FLUSH_ERR});
  EXPECT_EQ(client_.Poll(), flushed);
}

TEST_P(SimnicDataPathTest, DestroyPurgesOrLeavesCompletionsAndFreesTheBuffers) {
  pair_.Connect();
  ASSERT_EQ(server_.Receive(1), 0);
  ASSERT_EQ(server_.Receive(2), 0);
  ASSERT_EQ(client_.Send(3, "late"), 0);
  server_.DestroyId();
  std::strcpy(server_.slot(1), "mine");
  const Outcomes left = {{1}, {2, IBV_WC_WR_FLUSH_ERR}};
  EXPECT_EQ(server_.Poll(), GetParam() == Profile::kMlx5 ? Outcomes{} : left);
  EXPECT_EQ(server_.Text(1, 4), "mine");
}

TEST_P(SimnicDataPathTest, QpNumberIsReusedAtOnceExceptOnIwarp) {
  pair_.Route();
  const uint32_t first = client_.id->qp->qp_num;
  rdma_destroy_qp(client_.id);
  ASSERT_EQ(client_.CreateQp(), 0);
  EXPECT_EQ(client_.id->qp->qp_num == first, !iwarp());
}

TEST_P(SimnicDataPathTest, CqSizeIsRoundedUpOnMlx5) {
  client_.cq_entries = 20;
  pair_.Route();
  EXPECT_EQ(client_.cq->cqe, GetParam() == Profile::kMlx5 ? 31 : 20);
}

TEST(SimnicForkTest, InitMustPrecedeRegistrationWhereItIsNeeded) {
  {
    ConnectionPair pair(Profile::kMinimal);
    pair.Route();
    EXPECT_EQ(ibv_fork_init(), EINVAL);
    EXPECT_EQ(ibv_is_fork_initialized(), IBV_FORK_DISABLED);
  }
  EXPECT_EQ(ibv_is_fork_initialized(), IBV_FORK_UNNEEDED);
  const Simulation simulation(Profile::kMinimal);
  EXPECT_EQ(ibv_fork_init(), 0);
  EXPECT_EQ(ibv_is_fork_initialized(), IBV_FORK_ENABLED);
}

}  // namespace
}  // namespace darpc::simnic
