// Breaks each rule on purpose, and sees it caught.

#include <gtest/gtest-spi.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/simnic/connection_pair.h"

namespace darpc::simnic {
namespace {

using enum Rule;
using Rules = std::vector<Rule>;

Rules ViolatedRules() {
  Rules rules;
  for (const Violation& violation : Violations()) rules.push_back(violation.rule);
  return rules;
}

class SimnicRuleTest : public ProfileTest {
 protected:
  SimnicRuleTest() { TolerateViolations(); }

  ibv_device_attr Limits() const {
    ibv_device_attr limits = {};
    EXPECT_EQ(ibv_query_device(client_.id->verbs, &limits), 0);
    return limits;
  }
};
SIMNIC_RUN_ON_EACH_PROFILE(SimnicRuleTest);

TEST(SimnicViolationTest, FailsTheRunningTest) {
  const Simulation simulation(Profile::kMlx5);
  EXPECT_NONFATAL_FAILURE(ibv_dealloc_pd(nullptr), "kBadArgument: ibv_dealloc_pd");
}

TEST(SimnicViolationTest, LeakFailsTheTestThatResets) {
  const Simulation simulation(Profile::kMlx5);
  ibv_context** list = rdma_get_devices(nullptr);
  ibv_alloc_pd(list[0]);
  rdma_free_devices(list);
  EXPECT_NONFATAL_FAILURE(Reset(Profile::kMlx5), "kLeak");
  EXPECT_EQ(LiveResources(), Resources{});
}

TEST_P(SimnicRuleTest, OptionOfTheWrongSize) {
  client_.id = client_.NewId();
  int tos = 1;
  EXPECT_EQ(rdma_set_option(client_.id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof tos), -1);
  EXPECT_EQ(ViolatedRules(), Rules{kBadArgument});
}

TEST_P(SimnicRuleTest, CallsOutOfOrder) {
  client_.id = client_.NewId();
  EXPECT_EQ(rdma_connect(client_.id, &client_.param), -1);
  EXPECT_EQ(rdma_disconnect(client_.id), -1);
  rdma_destroy_qp(client_.id);
  EXPECT_EQ(ViolatedRules(), Rules(3, kCallOrder));
}

TEST_P(SimnicRuleTest, UsingWhatWasDestroyed) {
  pair_.Connect();
  rdma_cm_id* id = client_.id;
  ibv_qp* qp = id->qp;
  client_.DestroyId();
  ibv_destroy_cq(client_.cq);
  ibv_send_wr wr = client_.MakeSend(1, "x");
  ibv_send_wr* bad = nullptr;
  ibv_wc wc;
  EXPECT_NE(ibv_post_send(qp, &wr, &bad), 0);
  EXPECT_LT(ibv_poll_cq(std::exchange(client_.cq, nullptr), 1, &wc), 0);
  EXPECT_EQ(rdma_destroy_id(id), -1);
  EXPECT_EQ(ViolatedRules(), Rules(3, kUseAfterDestroy));
}

TEST_P(SimnicRuleTest, DestroyingWhatIsInUse) {
  pair_.Route();
  EXPECT_EQ(ErrorOf(rdma_destroy_id(client_.id)), EBUSY);
  EXPECT_EQ(ibv_destroy_cq(client_.cq), EBUSY);
  EXPECT_EQ(ibv_destroy_comp_channel(client_.channel), EBUSY);
  EXPECT_EQ(ibv_dealloc_pd(client_.pd), EBUSY);
  rdma_destroy_event_channel(client_.events);
  EXPECT_EQ(ViolatedRules(), Rules(5, kDestroyOrder));
}

TEST_P(SimnicRuleTest, ConnectRequestAckedNeverOrTwice) {
  pair_.Route();
  ASSERT_EQ(rdma_connect(client_.id, &client_.param), 0);
  rdma_cm_event* event = nullptr;
  ASSERT_EQ(rdma_get_cm_event(server_.events, &event), 0);
  EXPECT_EQ(rdma_destroy_id(event->id), 0);
  EXPECT_EQ(rdma_destroy_id(pair_.listener), -1);
  EXPECT_EQ(rdma_ack_cm_event(event), 0);
  EXPECT_EQ(rdma_ack_cm_event(event), -1);
  EXPECT_EQ(ViolatedRules(), (Rules{kUnackedEvent, kExcessAck}));
}

TEST_P(SimnicRuleTest, AsyncEventAckedNeverOrTwice) {
  pair_.Connect();
  BreakQpWithEvent(client_.id->qp->qp_num, IBV_EVENT_QP_FATAL);
  ibv_async_event event;
  ASSERT_EQ(ibv_get_async_event(client_.id->verbs, &event), 0);
  rdma_destroy_qp(client_.id);
  ibv_ack_async_event(&event);
  ibv_ack_async_event(&event);
  EXPECT_EQ(ViolatedRules(), (Rules{kUnackedEvent, kExcessAck}));
}

TEST_P(SimnicRuleTest, CompletionEventAckedNeverOrTwice) {
  pair_.Connect();
  ibv_req_notify_cq(server_.cq, 0);
  server_.Receive(1);
  client_.Send(1, "x");
  ibv_cq* cq = nullptr;
  void* context = nullptr;
  ASSERT_EQ(ibv_get_cq_event(server_.channel, &cq, &context), 0);
  server_.DestroyId();
  EXPECT_EQ(ibv_destroy_cq(cq), EBUSY);
  ibv_ack_cq_events(cq, 2);
  EXPECT_EQ(ViolatedRules(), (Rules{kUnackedEvent, kExcessAck}));
}

TEST_P(SimnicRuleTest, ReadingTheCompletionChannelDirectly) {
  pair_.Connect();
  ibv_req_notify_cq(server_.cq, 0);
  server_.Receive(1);
  client_.Send(1, "x");
  uint64_t raw = 0;
  ASSERT_GT(read(server_.channel->fd, &raw, sizeof raw), 0);
  ibv_req_notify_cq(server_.cq, 0);
  EXPECT_EQ(ViolatedRules(), Rules{kRawEventRead});
}

TEST_P(SimnicRuleTest, PdOfAnotherDevice) {
  pair_.Route(kDevice0Address);
  client_.DestroyId();
  client_.id = client_.NewId();
  ASSERT_EQ(Resolve(client_.id, kDevice1Address, 1), 0);
  EXPECT_EQ(ErrorOf(client_.CreateQp()), EINVAL);
  EXPECT_EQ(ViolatedRules(), Rules{kWrongDevice});
}

TEST_P(SimnicRuleTest, AskingForMoreThanTheDeviceHas) {
  pair_.Route();
  ibv_context* device = client_.id->verbs;
  EXPECT_EQ(ibv_create_cq(device, Limits().max_cqe + 1, nullptr, nullptr, 0), nullptr);
  EXPECT_EQ(ibv_create_cq(device, 1, nullptr, nullptr, device->num_comp_vectors), nullptr);
  rdma_destroy_qp(client_.id);
  client_.cap.max_recv_wr = Limits().max_qp_wr + 1;
  EXPECT_EQ(client_.CreateQp(), -1);
  EXPECT_EQ(ViolatedRules(), Rules(3, kDeviceLimit));
}

TEST_P(SimnicRuleTest, PrivateDataThatFitsOnlyIwarp) {
  pair_.Route();
  client_.param.private_data = client_.memory.data();
  client_.param.private_data_len = 57;
  EXPECT_EQ(rdma_connect(client_.id, &client_.param), iwarp() ? 0 : -1);
  EXPECT_EQ(ViolatedRules(), iwarp() ? Rules{} : Rules{kPrivateDataTooLong});
}

TEST_P(SimnicRuleTest, ReadDepthBeyondTheDeviceOrThePeer) {
  pair_.Route();
  client_.param.initiator_depth = Limits().max_qp_init_rd_atom + 1;
  EXPECT_EQ(rdma_connect(client_.id, &client_.param), -1);
  client_.param.initiator_depth = 1;
  client_.param.responder_resources = 0;
  pair_.Request();
  EXPECT_EQ(rdma_accept(server_.id, &server_.param), iwarp() ? 0 : -1);
  EXPECT_EQ(ViolatedRules(), Rules(iwarp() ? 1 : 2, kReadDepth));
}

TEST_P(SimnicRuleTest, ReadFromAPeerThatAllowsNone) {
  server_.param.responder_resources = 0;
  pair_.Connect();
  EXPECT_NE(client_.Post(client_.MakeTransfer(IBV_WR_RDMA_READ, 1, server_, 1)), 0);
  EXPECT_EQ(ViolatedRules(), Rules{kReadDepth});
}

TEST_P(SimnicRuleTest, ConnectingWithNoReadDepthOnIwarp) {
  pair_.Route();
  client_.param.initiator_depth = 0;
  EXPECT_EQ(rdma_connect(client_.id, &client_.param), iwarp() ? -1 : 0);
  EXPECT_EQ(ViolatedRules(), iwarp() ? Rules{kReadDepth} : Rules{});
}

TEST_P(SimnicRuleTest, SendBeforeEstablishedIsFetched) {
  pair_.Request();
  ASSERT_EQ(rdma_accept(server_.id, &server_.param), 0);
  EXPECT_EQ(client_.Send(1, "x"), PostError(EINVAL));
  EXPECT_EQ(ViolatedRules(), Rules{kSendBeforeConnected});
}

TEST_P(SimnicRuleTest, ServerSendsFirstOnIwarp) {
  pair_.Connect();
  client_.Receive(1);
  EXPECT_EQ(server_.Send(1, "x"), iwarp() ? -EINVAL : 0);
  EXPECT_EQ(ViolatedRules(), iwarp() ? Rules{kPassiveSideSendsFirst} : Rules{});
}

TEST_P(SimnicRuleTest, MalformedRequests) {
  pair_.Connect();
  const int oversized = GetParam() == Profile::kMlx5 ? ENOMEM : PostError(EINVAL);
  ibv_send_wr wr = client_.MakeSend(1, "x");
  wr.opcode = IBV_WR_SEND_WITH_IMM;
  EXPECT_EQ(client_.Post(wr), PostError(EINVAL));
  wr.opcode = IBV_WR_SEND;
  wr.num_sge = 2;
  EXPECT_EQ(client_.Post(wr), oversized);
  wr.num_sge = 1;
  wr.sg_list->length = 0;
  EXPECT_EQ(client_.Post(wr), PostError(EINVAL));
  EXPECT_EQ(client_.Send(1, "x", IBV_SEND_INLINE), oversized);
  EXPECT_EQ(ViolatedRules(), (Rules{kUnsupportedOpcode, kTooManySges, kEmptySge, kInlineMisuse}));
}

TEST(SimnicIwarpRuleTest, ReadTakesOneSgeAndIsNeverInline) {
  ConnectionPair pair(Profile::kIwarp);
  TolerateViolations();
  pair.client.cap.max_send_sge = 2;
  pair.client.cap.max_inline_data = 16;
  pair.Connect();
  ibv_send_wr wr = pair.client.MakeTransfer(IBV_WR_RDMA_READ, 1, pair.server, 1);
  wr.num_sge = 2;
  EXPECT_EQ(pair.client.Post(wr), -EINVAL);
  wr.num_sge = 1;
  wr.send_flags |= IBV_SEND_INLINE;
  EXPECT_EQ(pair.client.Post(wr), -EINVAL);
  EXPECT_EQ(ViolatedRules(), (Rules{kTooManySges, kInlineMisuse}));
}

TEST_P(SimnicRuleTest, MessageBeyondThePortsLimit) {
  pair_.Connect();
  ibv_port_attr port;
  ASSERT_EQ(ibv_query_port(client_.id->verbs, 1, &port), 0);
  ibv_send_wr wr = client_.MakeTransfer(IBV_WR_RDMA_READ, 1, server_, 1);
  wr.sg_list->length = port.max_msg_sz + 1;
  client_.Post(wr);
  EXPECT_EQ(client_.Poll(), (Outcomes{{1, IBV_WC_LOC_LEN_ERR}}));
  EXPECT_EQ(ViolatedRules(), Rules{kMessageTooLong});
}

TEST_P(SimnicRuleTest, SendSlotReusedBeforeItsCompletionIsPolled) {
  client_.cap.max_send_wr = 1;
  pair_.Connect();
  server_.Receive(1);
  client_.Send(1, "x");
  EXPECT_EQ(server_.Poll(), Outcomes{{1}});
  EXPECT_EQ(client_.Send(2, "x"), PostError(ENOMEM));
  EXPECT_EQ(ViolatedRules(), Rules{kSendQueueOverrun});
}

TEST_P(SimnicRuleTest, SendQueueFilledWithoutASignal) {
  pair_.Connect();
  for (uint64_t n = 0; n < client_.cap.max_send_wr; ++n) {
    server_.Receive(n);
    client_.Send(n, "x", 0);
  }
  EXPECT_EQ(ViolatedRules(), Rules{kNoSignalledSend});
}

TEST_P(SimnicRuleTest, OneReceiveTooMany) {
  pair_.Route();
  for (uint64_t n = 0; n < client_.cap.max_recv_wr; ++n) client_.Receive(n);
  EXPECT_EQ(client_.Receive(9), PostError(ENOMEM));
  EXPECT_EQ(ViolatedRules(), Rules{kReceiveQueueOverrun});
}

TEST_P(SimnicRuleTest, SendWithoutAReceive) {
  pair_.Connect();
  client_.Send(1, "x");
  EXPECT_EQ(client_.Poll(),
            (Outcomes{{1, iwarp() ? IBV_WC_REM_OP_ERR : IBV_WC_RNR_RETRY_EXC_ERR}}));
  EXPECT_EQ(ViolatedRules(), Rules{kNoReceivePosted});
}

TEST_P(SimnicRuleTest, SendLargerThanTheReceive) {
  pair_.Connect();
  server_.Receive(1, 3);
  client_.Send(2, "four");
  EXPECT_EQ(server_.Poll(), (Outcomes{{1, IBV_WC_LOC_LEN_ERR}}));
  EXPECT_EQ(client_.Poll(), (Outcomes{{2, IBV_WC_REM_INV_REQ_ERR}}));
  EXPECT_EQ(ViolatedRules(), Rules{kReceiveTooSmall});
}

TEST_P(SimnicRuleTest, CqTooSmallForAFlushOverruns) {
  client_.cq_entries = 3;
  pair_.Connect();
  for (uint64_t n = 0; n < 4; ++n) client_.Receive(n);
  EXPECT_EQ(ViolatedRules(), Rules{kCqTooSmall});
  BreakQp(client_.id->qp->qp_num, IBV_WC_GENERAL_ERR);
  EXPECT_EQ(ViolatedRules(), (Rules{kCqTooSmall, kCqOverrun}));
  EXPECT_EQ(client_.Poll(), Outcomes{});
  EXPECT_EQ(AsyncEvents(client_.id->verbs),
            (AsyncEventTypes{IBV_EVENT_CQ_ERR, IBV_EVENT_QP_FATAL}));
}

TEST_P(SimnicRuleTest, UnsignalledSendBufferReusedAfterDelivery) {
  pair_.Connect();
  server_.Receive(1);
  server_.Receive(2);
  client_.Send(1, "old", 0);
  client_.Send(2, "x");
  EXPECT_EQ(server_.Poll().size(), 2);
  *client_.slot(1) = 'n';
  client_.Poll();
  EXPECT_EQ(ViolatedRules(), Rules{kBufferChanged});
}

TEST_P(SimnicRuleTest, PostedReceiveBufferWrittenTo) {
  pair_.Connect();
  server_.Receive(1);
  *server_.slot(1) = 'n';
  client_.Send(1, "x");
  server_.Poll();
  EXPECT_EQ(ViolatedRules(), Rules{kBufferChanged});
}

TEST_P(SimnicRuleTest, BufferOutsideItsKey) {
  pair_.Connect();
  HoldDelivery();
  ibv_send_wr wr = client_.MakeSend(1, "x");
  const ibv_sge good = *wr.sg_list;
  const ibv_sge other_pd = *server_.MakeSend(1, "x").sg_list;
  for (const ibv_sge sge : {ibv_sge{good.addr, 1, client_.mr->rkey},
                            ibv_sge{good.addr, 1 << 12, good.lkey}, other_pd}) {
    *wr.sg_list = sge;
    EXPECT_EQ(client_.Post(wr), 0);
  }
  ReleaseDelivery();
  EXPECT_EQ(client_.Poll().at(0).status, IBV_WC_LOC_PROT_ERR);
  EXPECT_EQ(ViolatedRules(), Rules(3, kLocalKey));
}

TEST(SimnicMlx5RuleTest, ReceiveBufferDeregisteredBeforeItsCompletionIsPolled) {
  ConnectionPair pair(Profile::kMlx5);
  TolerateViolations();
  pair.Connect();
  pair.server.Receive(1);
  pair.client.Send(1, "x");
  ibv_dereg_mr(std::exchange(pair.server.mr, nullptr));
  pair.server.Poll();
  EXPECT_EQ(ViolatedRules(), Rules{kLocalKey});
}

TEST_P(SimnicRuleTest, WritingWithoutLocalWrite) {
  client_.access = IBV_ACCESS_REMOTE_READ;
  pair_.Route();
  client_.Receive(1);
  const unsigned access = IBV_ACCESS_REMOTE_WRITE;
  EXPECT_EQ(ibv_reg_mr(client_.pd, client_.slot(0), 1, access), nullptr);
  EXPECT_EQ(ViolatedRules(), Rules(2, kLocalAccess));
}

TEST_P(SimnicRuleTest, ReadTargetWithoutRemoteWriteOnIwarp) {
  client_.access = IBV_ACCESS_LOCAL_WRITE;
  pair_.Connect();
  client_.Post(client_.MakeTransfer(IBV_WR_RDMA_READ, 1, server_, 1));
  EXPECT_EQ(client_.Poll(), (Outcomes{{1, iwarp() ? IBV_WC_LOC_PROT_ERR : IBV_WC_SUCCESS}}));
  EXPECT_EQ(ViolatedRules(), iwarp() ? Rules{kLocalAccess} : Rules{});
}

TEST_P(SimnicRuleTest, ReadOfWhatWasNeverExposed) {
  server_.access = IBV_ACCESS_LOCAL_WRITE;
  pair_.Connect();
  client_.Post(client_.MakeTransfer(IBV_WR_RDMA_READ, 1, server_, 1));
  EXPECT_EQ(client_.Poll(), (Outcomes{{1, IBV_WC_REM_ACCESS_ERR}}));
  EXPECT_EQ(ViolatedRules(), Rules{kRemoteAccess});
}

TEST_P(SimnicRuleTest, WriteBeyondTheEndOfTheMr) {
  pair_.Connect();
  ibv_send_wr wr = client_.MakeTransfer(IBV_WR_RDMA_WRITE, 0, server_, 2);
  wr.wr.rdma.remote_addr += server_.memory.size() - 1;
  client_.Post(wr);
  EXPECT_EQ(client_.Poll(), (Outcomes{{0, IBV_WC_REM_ACCESS_ERR}}));
  EXPECT_EQ(ViolatedRules(), Rules{kRemoteAccess});
}

class SimnicWindowTest : public testing::Test {
 protected:
  SimnicWindowTest() { TolerateViolations(); }
  ~SimnicWindowTest() override {
    if (window_ != nullptr) ibv_dealloc_mw(window_);
  }

  // Opens the first ten bytes of the server's memory for reading.
  ibv_wc_status Bind(int mr_access = IBV_ACCESS_MW_BIND) {
    if (window_ == nullptr) {
      pair_.server.access |= mr_access;
      pair_.Connect();
      window_ = ibv_alloc_mw(pair_.server.pd, IBV_MW_TYPE_2);
    }
    ibv_send_wr wr = {};
    wr.opcode = IBV_WR_BIND_MW;
    const auto start = reinterpret_cast<uintptr_t>(pair_.server.slot(0));
    wr.bind_mw = {window_, window_->rkey, {pair_.server.mr, start, 10, IBV_ACCESS_REMOTE_READ}};
    return Do(pair_.server, wr);
  }

  ibv_wc_status Invalidate() {
    ibv_send_wr wr = {};
    wr.opcode = IBV_WR_LOCAL_INV;
    wr.invalidate_rkey = window_->rkey;
    return Do(pair_.server, wr);
  }

  ibv_wc_status Use(ibv_wr_opcode opcode, uint32_t length) {
    ibv_send_wr wr = pair_.client.MakeTransfer(opcode, 0, pair_.server, length);
    wr.wr.rdma.rkey = window_->rkey;
    return Do(pair_.client, wr);
  }

  static ibv_wc_status Do(const Side& end, ibv_send_wr wr) {
    wr.send_flags = IBV_SEND_SIGNALED;
    end.Post(wr);
    return end.Poll().at(0).status;
  }

  ConnectionPair pair_{Profile::kMlx5};
  ibv_mw* window_ = nullptr;
};

TEST_F(SimnicWindowTest, WorksUntilItIsInvalidated) {
  EXPECT_EQ(Bind(), IBV_WC_SUCCESS);
  EXPECT_EQ(Use(IBV_WR_RDMA_READ, 10), IBV_WC_SUCCESS);
  EXPECT_EQ(Invalidate(), IBV_WC_SUCCESS);
  EXPECT_EQ(Use(IBV_WR_RDMA_READ, 10), IBV_WC_REM_ACCESS_ERR);
  EXPECT_TRUE(ViolatedRules().empty());
}

TEST_F(SimnicWindowTest, ReadBeyondIt) {
  Bind();
  EXPECT_EQ(Use(IBV_WR_RDMA_READ, 11), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(ViolatedRules(), std::vector{Rule::kRemoteAccess});
}

TEST_F(SimnicWindowTest, WriteWithoutTheRight) {
  Bind();
  EXPECT_EQ(Use(IBV_WR_RDMA_WRITE, 1), IBV_WC_REM_ACCESS_ERR);
  EXPECT_EQ(ViolatedRules(), std::vector{Rule::kRemoteAccess});
}

TEST_F(SimnicWindowTest, BindToAnMrThatDoesNotAllowIt) {
  EXPECT_EQ(Bind(0), IBV_WC_MW_BIND_ERR);
  EXPECT_EQ(ViolatedRules(), std::vector{Rule::kWindowMisuse});
}

TEST_F(SimnicWindowTest, BindWhileItIsBound) {
  Bind();
  EXPECT_EQ(Bind(), IBV_WC_MW_BIND_ERR);
  EXPECT_EQ(ViolatedRules(), std::vector{Rule::kWindowMisuse});
}

TEST_F(SimnicWindowTest, DestroyingItsMrOrQp) {
  Bind();
  EXPECT_EQ(ibv_dereg_mr(pair_.server.mr), EBUSY);
  rdma_destroy_qp(pair_.server.id);
  EXPECT_EQ(ViolatedRules(), std::vector(2, Rule::kDestroyOrder));
}

TEST_P(SimnicRuleTest, UnmappingBeforeDeregistering) {
  pair_.Route();
  // Any part of the MR counts.
  const size_t page = getpagesize();
  auto* pages =
      static_cast<char*>(mmap(nullptr, 3 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ibv_mr* mr = ibv_reg_mr(client_.pd, pages, 3 * page, 0);
  munmap(pages + page, page);
  ibv_dereg_mr(mr);
  munmap(pages, page);
  munmap(pages + 2 * page, page);
  EXPECT_EQ(ViolatedRules(), Rules{kUnmappedWhileRegistered});
}

}  // namespace
}  // namespace darpc::simnic
