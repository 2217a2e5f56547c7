// Completions that come late, out of turn, or at the worst moment.

#include <infiniband/verbs.h>

#include <thread>

#include "gmock/gmock.h"
#include "src/loop/loop.h"
#include "tests/transports/verbs/nic_test.h"

namespace darpc::test {
namespace {

class VerbsCompletions : public NicTest {
 protected:
  // Without inline sends, a slot stays with the device until its completion is polled.
  void UseSendQueuesOf(int depth) {
    UseSmallSlots();
    server_options_.link.send_queue_depth = channel_options_.link.send_queue_depth = depth;
    server_options_.link.inline_size = channel_options_.link.inline_size = 0;
  }
};
DARPC_INSTANTIATE(VerbsCompletions, Networks());

// A slot that was freed early, or twice, would be rewritten under the device: a breach.
TEST_P(VerbsCompletions, ReplyBeforeSendCompletionFreesSlotOnce) {
  constexpr int kRounds = 50;
  UseSendQueuesOf(4);
  Start();
  for (int round = 0; round < kRounds; ++round) {
    simnic::HoldSendCompletions();
    ASSERT_TRUE(Echoes(*channel_, 1));
    ASSERT_TRUE(Echoes(*channel_, 2));
    simnic::ReleaseSendCompletions();
  }
  EXPECT_TRUE(AllEcho(Flood(*channel_, 50)));
  EXPECT_EQ(service_.runs(), 2 * kRounds + 50);
}

TEST_P(VerbsCompletions, FloodNeverOverrunsASendQueueOfFour) {
  UseSendQueuesOf(4);
  simnic::HoldSendCompletions();
  Start();
  std::vector<Future<Note>> flood = Flood(*channel_, 300);
  // The greeting and three requests fill the client's queue, although it has credits to spare.
  ASSERT_TRUE(flood[1].WaitFor(kWaitLimit));
  ASSERT_TRUE(Eventually([this] { return service_.runs() >= 3; }));
  EXPECT_LE(simnic::GetCounters().sends, 8);

  simnic::SetFaults({.seed = 1, .rates = {.delay = 0.2}});
  simnic::ReleaseSendCompletions();
  EXPECT_TRUE(AllEcho(std::move(flood)));
}

TEST_P(VerbsCompletions, ReplyFromAnotherThreadRacingTheLastSendSlotIsSent) {
  UseSendQueuesOf(1);
  Start();
  for (int round = 0; round < 100; ++round) {
    Future<Note> first = stub_->Hold(Numbered(1));
    Future<Note> second = stub_->Hold(Numbered(2));
    HeldCall fills_the_queue = service_.TakeHeld();
    HeldCall racer = service_.TakeHeld();

    const uint64_t sends = simnic::GetCounters().sends;
    simnic::HoldSendCompletions();
    fills_the_queue.Answer();
    ASSERT_TRUE(AwaitSends(sends + 1));
    const std::jthread other([&racer] { racer.Answer(); });
    simnic::ReleaseSendCompletions();

    ASSERT_EQ(Must(Outcome(first)).number(), 1);
    ASSERT_EQ(Must(Outcome(second)).number(), 2);
  }
}

TEST_P(VerbsCompletions, CompletionJustBeforeArmingIsHandledAtOnce) {
  constexpr int kRounds = 20;
  server_options_.poll.mode = channel_options_.poll.mode = Polling::kBlocking;
  Start();
  for (int round = 0; round < kRounds; ++round) {
    simnic::RaceArming(2);  // Both the request's and the reply's arming race.
    ASSERT_TRUE(Echoes(*channel_, round));
  }
  EXPECT_GE(simnic::GetCounters().arming_races, kRounds);
}

TEST_P(VerbsCompletions, ErrorInAPolledBatchSparesTheOtherClients) {
  Start();
  const ProbeRpc::Stub before(Must(Connect()));
  const Channel victim = Must(Connect());
  const QueuePairs broken = Newest();
  const ProbeRpc::Stub after(Must(Connect()));

  Signal release;
  Future<Note> blocker = FreezeCore(release);
  const uint64_t sends = simnic::GetCounters().sends;
  Future<Note> first = before.Echo(Numbered(1));
  EXPECT_TRUE(AwaitSends(sends + 1));
  EXPECT_TRUE(simnic::BreakQp(broken.server, IBV_WC_LOC_PROT_ERR));
  Future<Note> last = after.Echo(Numbered(2));
  EXPECT_TRUE(AwaitSends(sends + 2));
  release.Raise();

  EXPECT_TRUE(IsOk(Outcome(blocker)));
  EXPECT_EQ(Must(Outcome(first)).number(), 1);
  EXPECT_EQ(Must(Outcome(last)).number(), 2);
  const std::vector<absl::Status> reasons = closed_.Await(1);
  ASSERT_EQ(reasons.size(), 1);
  EXPECT_TRUE(Is(reasons[0], Code::kUnavailable, ibv_wc_status_str(IBV_WC_LOC_PROT_ERR)));
}

TEST_P(VerbsCompletions, OldCompletionsOfAReusedQueuePairNumberAreIgnored) {
  // The close hook keeps the core from polling what the old queue pair leaves in the CQ until the
  // new connection is there to be mistaken for it.
  const auto reconnecting = std::make_shared<Signal>();
  server_options_.hooks.close = [this, reconnecting](Connection&, const absl::Status& why) {
    const internal::Loop::Hold no_stand_in(*internal::Loop::Current());
    closed_.Add(why);
    EXPECT_TRUE(reconnecting->Await());
    EXPECT_TRUE(Eventually(
        [this] { return opened_.items().size() > 1 || simnic::LiveQpNumbers().size() >= 2; }));
  };
  const auto states = std::make_shared<Record<ChannelState>>();
  channel_options_.on_state_change = [states](ChannelState state) { states->Add(state); };
  Start();
  const QueuePairs old = Newest();
  simnic::RewriteNextPrivateData(simnic::Call::kConnect,
                                 [reconnecting](std::string&) { reconnecting->Raise(); });
  ASSERT_TRUE(simnic::BreakQp(old.client, IBV_WC_GENERAL_ERR));
  ASSERT_TRUE(reconnecting->Await());

  EXPECT_TRUE(AllEcho(Flood(*channel_, 50)));
  EXPECT_THAT(
      states->Await(3),
      testing::ElementsAre(ChannelState::kReady, ChannelState::kConnecting, ChannelState::kReady))
      << "the first try to reconnect failed";
  EXPECT_EQ(closed_.items().size(), 1);
  if (!On(simnic::Profile::kIwarp)) {
    EXPECT_THAT(simnic::LiveQpNumbers(), testing::Contains(testing::AnyOf(old.client, old.server)));
  }
}

TEST_P(VerbsCompletions, FlushOfEveryConnectionAtOnceOverflowsNoCq) {
  constexpr size_t kConnections = 40;
  UseSmallSlots();
  server_options_.link.receive_queue_depth = 16;
  server_options_.link.send_queue_depth = 4;
  channel_options_.min_backoff = channel_options_.max_backoff = kOutOfReach;
  Start();
  std::vector<Channel> channels = {*channel_};
  while (channels.size() < kConnections) {
    channels.push_back(Must(Connect()));
    ASSERT_TRUE(AllEcho(Flood(channels.back(), 40)));  // Fills the receive queue.
  }

  Signal release;
  const Future<Note> blocker = FreezeCore(release);
  for (const uint32_t qp : opened_.items()) EXPECT_TRUE(simnic::BreakQp(qp, IBV_WC_WR_FLUSH_ERR));
  release.Raise();
  EXPECT_EQ(closed_.Await(kConnections).size(), kConnections);
  EXPECT_THAT(simnic::Violations(), testing::IsEmpty());
}

}  // namespace
}  // namespace darpc::test
