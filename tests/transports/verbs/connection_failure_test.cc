// One connection breaks, or its peer falls silent.

#include <infiniband/verbs.h>

#include <cerrno>

#include "tests/transports/verbs/nic_test.h"

namespace darpc::test {
namespace {

class VerbsConnectionFailure : public NicTest {};
DARPC_INSTANTIATE(VerbsConnectionFailure, Networks());

TEST_P(VerbsConnectionFailure, PostFailingMidChainNamesEnomemAndSendsOnlyWholeCalls) {
  UseSmallSlots();
  Start();
  const uint64_t sent_before = simnic::GetCounters().sent_bytes;
  simnic::FailPostSendAt(1);
  std::vector<Future<Note>> chain = Flood(*channel_, 2);
  EXPECT_TRUE(Is(Outcome(chain[1]), Code::kUnavailable, "ENOMEM"));
  EXPECT_TRUE(Is(closed_.Await(1).at(0), Code::kUnavailable));
  // The first request did leave. It runs unless the server learns first that the connection has
  // ended.
  EXPECT_GT(simnic::GetCounters().sent_bytes, sent_before + kSlotFiller);
  EXPECT_LE(service_.runs(), 1);
  EXPECT_TRUE(Echoes(*channel_));
}

TEST_P(VerbsConnectionFailure, CallBehindAFailedDoorbellMayHaveRun) {
  Start();
  const uint64_t sent_before = simnic::GetCounters().sent_bytes;
  simnic::FailNextDoorbell();
  Future<Note> call = stub_->Hold(Numbered(0, std::string(1000, 'x')));
  const absl::Status status = Outcome(call).status();
  EXPECT_TRUE(Is(status, Code::kUnavailable, "ibv_post_send failed"));
  EXPECT_TRUE(MayHaveRun(status));
  // The request did leave. It runs unless the server learns first that the connection has ended.
  EXPECT_GT(simnic::GetCounters().sent_bytes, sent_before + 1000);
  EXPECT_TRUE(Echoes(*channel_));
}

TEST_P(VerbsConnectionFailure, RetryExceededFailsEachCallOnceAndTheNextReconnects) {
  constexpr size_t kHeld = 10;
  Start();
  const auto outcomes = std::make_shared<Record<absl::Status>>();
  const auto record = [outcomes](absl::StatusOr<Note> reply) { outcomes->Add(reply.status()); };
  {
    const Batch batch(*channel_);  // One slot, which leaves a credit for the last call.
    for (size_t i = 0; i < kHeld; ++i) stub_->Hold(Numbered(i)).Then(record);
  }
  ASSERT_TRUE(Eventually([this] { return service_.held() == kHeld; }));
  ASSERT_TRUE(simnic::CutConnection(Newest().client, simnic::AfterCut::kRetryExceeded));
  stub_->Hold({}).Then(record);

  for (const absl::Status& status : outcomes->Await(kHeld + 1)) {
    EXPECT_TRUE(Is(status, Code::kUnavailable, ibv_wc_status_str(IBV_WC_RETRY_EXC_ERR)));
  }
  EXPECT_TRUE(Echoes(*channel_));
  EXPECT_EQ(outcomes->items().size(), kHeld + 1);
  EXPECT_EQ(service_.runs(), kHeld + 1);
}

TEST_P(VerbsConnectionFailure, CutOffServerFailsACallWithTheMessageCounts) {
  Start();
  ASSERT_TRUE(simnic::CutConnection(Newest().client, simnic::AfterCut::kRetryExceeded));
  Future<Note> call = stub_->Echo({});
  EXPECT_TRUE(Is(Outcome(call), Code::kUnavailable, "(2 messages sent, 1 received)"));
}

TEST_P(VerbsConnectionFailure, CutOffServerFailsACallThatTheDeviceRetriesForEver) {
  channel_options_.liveness_timeout = absl::Milliseconds(20);
  server_options_.shutdown_grace = absl::ZeroDuration();
  Start();
  const QueuePairs cut = Newest();
  ASSERT_TRUE(simnic::CutConnection(cut.client, simnic::AfterCut::kHang));
  Future<Note> call = stub_->Echo({});
  const absl::Status status = Outcome(call).status();
  EXPECT_TRUE(Is(status, Code::kUnavailable, "liveness timeout"));
  EXPECT_TRUE(Is(status, Code::kUnavailable, "(3 messages sent, 1 received)"));  // One is a ping.
}

TEST_P(VerbsConnectionFailure, ProbeSparesAnIdleClientAndReclaimsAVanishedOne) {
  server_options_.probe_interval = absl::Milliseconds(1);
  Start();
  ASSERT_TRUE(Eventually([] { return simnic::GetCounters().reads >= 5; }));
  EXPECT_TRUE(closed_.items().empty());

  const QueuePairs cut = Newest();
  ASSERT_TRUE(simnic::CutConnection(cut.client, simnic::AfterCut::kRetryExceeded));
  EXPECT_TRUE(Is(closed_.Await(1).at(0), Code::kUnavailable, "a probe of the peer failed"));
  EXPECT_TRUE(Eventually([&] { return simnic::LiveQpNumbers() == std::vector{cut.client}; }));
}

TEST_P(VerbsConnectionFailure, ProbeThatIsRetriedWithoutEndStillReclaimsAVanishedClient) {
  server_options_.probe_interval = absl::Milliseconds(1);
  server_options_.link.ack_timeout = absl::Milliseconds(1);
  Start();
  ASSERT_TRUE(simnic::CutConnection(Newest().client, simnic::AfterCut::kHang));
  EXPECT_TRUE(Is(closed_.Await(1).at(0), Code::kUnavailable, "a probe of the peer got no answer"));
}

TEST_P(VerbsConnectionFailure, ConnectAndKeepaliveWorkWhereEmptySendsAreDropped) {
  simnic::DropEmptySends(true);
  server_options_.probe_interval = absl::Milliseconds(5);
  channel_options_.liveness_timeout = absl::Seconds(5);
  Start();
  Future<Note> call = stub_->Hold(Numbered(7));
  HeldCall held = service_.TakeHeld();
  ASSERT_TRUE(AwaitSends(5));  // Greeting, welcome, request, ping and pong.
  ASSERT_TRUE(Eventually([] { return simnic::GetCounters().reads >= 2; }));
  held.Answer();
  EXPECT_EQ(Must(Outcome(call)).number(), 7);
  EXPECT_TRUE(closed_.items().empty());
}

TEST_P(VerbsConnectionFailure, BrokenConnectionEndsWithoutWaitingForItsDeferredCalls) {
  channel_options_.min_backoff = channel_options_.max_backoff = kOutOfReach;
  Start();
  Future<Note> call = stub_->Hold({});
  const HeldCall unanswered = service_.TakeHeld();
  ASSERT_TRUE(simnic::BreakQp(Newest().server, IBV_WC_GENERAL_ERR));
  ASSERT_TRUE(Is(Outcome(call), Code::kUnavailable, "the peer closed the connection"));
  EXPECT_TRUE(Eventually([] { return simnic::LiveResources().qps == 0; }));
}

}  // namespace
}  // namespace darpc::test
