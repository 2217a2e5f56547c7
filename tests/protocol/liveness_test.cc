// How each side finds out that the other is no longer there.

#include "tests/protocol/scripted_peer.h"

namespace darpc::internal::rig {
namespace {

class ClientLivenessTest : public ScriptedServer {
 protected:
  // Returns how many pings it answered.
  int AnswerPingsFor(absl::Duration time) {
    int pings = 0;
    for (; time > absl::ZeroDuration(); time -= kLiveness / 20) {
      stage_.Run(kLiveness / 20);
      if (Read() != Frames{Ping()}) continue;
      Send({Pong()});
      ++pings;
    }
    return pings;
  }

  void ExpectVerdictLateInTheTimeout() {
    stage_.Run(kLiveness * 7 / 10);
    EXPECT_FALSE(client_->gone());
    stage_.Run(kLiveness * 3 / 10);
    EXPECT_TRUE(client_->gone());
  }
};

using ServerLivenessTest = ScriptedClient;

TEST_F(ClientLivenessTest, SilentServerFailsTheCallWithTheCounts) {
  Connect();
  const Caller::Call& call = client_->Ask();
  ExpectVerdictLateInTheTimeout();
  EXPECT_EQ(Read(), (Frames{Request(call.ticket), Ping()}));
  EXPECT_TRUE(Is(call.status, Code::kUnavailable,
                 "no ping within the liveness timeout of 1s (3 messages sent, 1 received)"));
  EXPECT_TRUE(MayHaveRun(call.status));
}

TEST_F(ClientLivenessTest, TimeoutCountsFromTheLastSignOfLifeWheneverThatCame) {
  for (const int milliseconds : {1, 99, 100, 101, 450, 699}) {
    SCOPED_TRACE(milliseconds);
    owed_ = 0;
    Connect();
    client_->Ask();
    stage_.Run(absl::Milliseconds(milliseconds));
    Send({Pong()});
    ExpectVerdictLateInTheTimeout();
  }
}

TEST_F(ClientLivenessTest, NewCallsDoNotPutOffTheVerdict) {
  Connect(/*credits=*/32);
  for (int i = 0; i < 20; ++i) {
    client_->Ask();
    stage_.Run(kLiveness / 20);
  }
  EXPECT_TRUE(client_->gone());
}

TEST_F(ClientLivenessTest, ServerThatFallsSilentWhileDrainingIsStillJudged) {
  Connect();
  Send({GoAway(client_->Ask().ticket)});
  ExpectVerdictLateInTheTimeout();
}

TEST_F(ClientLivenessTest, CallThatWaitsForASendSlotIsCoveredToo) {
  shape_.send_slots = 1;
  shape_.doorbell_frees_send_slots = false;
  Connect();
  ASSERT_EQ(client_->Ask().fate, Fate::kQueued);
  Send({Pong()});
  ExpectVerdictLateInTheTimeout();
}

TEST_F(ClientLivenessTest, LongCallSurvivesOnPongs) {
  Connect();
  const Caller::Call& call = client_->Ask();
  Read();
  EXPECT_GE(AnswerPingsFor(5 * kLiveness), 5);
  Send({Reply(call.ticket, "at last")});
  EXPECT_EQ(call.reply, "at last");
}

TEST_F(ClientLivenessTest, ClientThatWasPausedForAnHourDoesNotBlameTheServer) {
  Connect();
  const Caller::Call& call = client_->Ask();
  Read();
  stage_.Jump(absl::Hours(1));
  EXPECT_EQ(Read(), Frames{Ping()});
  stage_.Run(kLiveness / 2);
  Send({Pong()});
  AnswerPingsFor(kLiveness);
  EXPECT_EQ(call.fate, Fate::kInFlight);
}

TEST_F(ClientLivenessTest, IdleClientNeitherPingsNorJudges) {
  Connect();
  const Caller::Call& call = client_->Ask();
  Read();
  Send({Reply(call.ticket)});
  stage_.Run(2 * kLiveness);
  EXPECT_EQ(ReadSlots(), Slots{});

  client_->Ask();
  ExpectVerdictLateInTheTimeout();
}

TEST_F(ServerLivenessTest, PingsDoNotPileUpPongs) {
  shape_.send_slots = 1;
  shape_.doorbell_frees_send_slots = false;
  Connect();
  Send({Ping(), Ping(), Ping()});
  port_->CompleteSend();
  EXPECT_EQ(Read(), Frames{Pong()});
}

TEST_F(ServerLivenessTest, QuietClientIsProbedOnceAnIntervalAndNeverPinged) {
  Connect();
  stage_.Run(2 * kProbeInterval);
  EXPECT_EQ(port_->probes(), 1);
  stage_.Run(3 * kProbeInterval);
  EXPECT_EQ(port_->probes(), 4);
  EXPECT_EQ(ReadSlots(), Slots{});
  EXPECT_TRUE(IsOk(server_->closing()));
}

TEST_F(ServerLivenessTest, ClientThatSpeaksIsNotProbed) {
  Connect();
  for (int i = 0; i < 10; ++i) {
    stage_.Run(kProbeInterval / 2);
    Send({Ping()});
    ASSERT_EQ(Read(), Frames{Pong()});
  }
  EXPECT_EQ(port_->probes(), 0);
}

}  // namespace
}  // namespace darpc::internal::rig
