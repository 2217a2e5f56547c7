// How each side finds out that the other is no longer there.

#include "tests/protocol/scripted_peer.h"

namespace darpc::internal::harness {
namespace {

class ClientLivenessTest : public ScriptedServer {
 protected:
  // Returns how many pings it answered.
  int AnswerPingsFor(absl::Duration time) {
    int pings = 0;
    for (; time > absl::ZeroDuration(); time -= kLiveness / 20) {
      env_.Run(kLiveness / 20);
      if (Read() != Frames{Ping()}) continue;
      Send({Pong()});
      ++pings;
    }
    return pings;
  }

  void ExpectVerdictLateInTheTimeout() {
    env_.Run(kLiveness * 7 / 10);
    EXPECT_FALSE(client_->gone());
    env_.Run(kLiveness * 3 / 10);
    EXPECT_TRUE(client_->gone());
  }
};

using ServerLivenessTest = ScriptedClient;

TEST_F(ClientLivenessTest, SilentServerFailsTheCallWithTheCounts) {
  Connect();
  const TestClient::Call& call = client_->StartCall();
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
    client_->StartCall();
    env_.Run(absl::Milliseconds(milliseconds));
    Send({Pong()});
    ExpectVerdictLateInTheTimeout();
  }
}

TEST_F(ClientLivenessTest, NewCallsDoNotPutOffTheVerdict) {
  Connect(/*credits=*/32);
  for (int i = 0; i < 20; ++i) {
    client_->StartCall();
    env_.Run(kLiveness / 20);
  }
  EXPECT_TRUE(client_->gone());
}

TEST_F(ClientLivenessTest, ServerThatFallsSilentWhileDrainingIsStillJudged) {
  Connect();
  Send({GoAway(client_->StartCall().ticket)});
  ExpectVerdictLateInTheTimeout();
}

TEST_F(ClientLivenessTest, CallThatWaitsForASendSlotIsCoveredToo) {
  config_.send_slots = 1;
  config_.doorbell_frees_send_slots = false;
  Connect();
  ASSERT_EQ(client_->StartCall().state, CallState::kQueued);
  Send({Pong()});
  ExpectVerdictLateInTheTimeout();
}

TEST_F(ClientLivenessTest, LongCallSurvivesOnPongs) {
  Connect();
  const TestClient::Call& call = client_->StartCall();
  Read();
  EXPECT_GE(AnswerPingsFor(5 * kLiveness), 5);
  Send({Reply(call.ticket, "at last")});
  EXPECT_EQ(call.reply, "at last");
}

TEST_F(ClientLivenessTest, ClientThatWasPausedForAnHourDoesNotBlameTheServer) {
  Connect();
  const TestClient::Call& call = client_->StartCall();
  Read();
  env_.Jump(absl::Hours(1));
  EXPECT_EQ(Read(), Frames{Ping()});
  env_.Run(kLiveness / 2);
  Send({Pong()});
  AnswerPingsFor(kLiveness);
  EXPECT_EQ(call.state, CallState::kInFlight);
}

TEST_F(ClientLivenessTest, IdleClientNeitherPingsNorJudges) {
  Connect();
  const TestClient::Call& call = client_->StartCall();
  Read();
  Send({Reply(call.ticket)});
  env_.Run(2 * kLiveness);
  EXPECT_EQ(ReadSlots(), Slots{});

  client_->StartCall();
  ExpectVerdictLateInTheTimeout();
}

TEST_F(ServerLivenessTest, PingsDoNotPileUpPongs) {
  config_.send_slots = 1;
  config_.doorbell_frees_send_slots = false;
  Connect();
  Send({Ping(), Ping(), Ping()});
  transport_->CompleteSend();
  EXPECT_EQ(Read(), Frames{Pong()});
}

TEST_F(ServerLivenessTest, QuietClientIsProbedOnceAnIntervalAndNeverPinged) {
  Connect();
  env_.Run(2 * kProbeInterval);
  EXPECT_EQ(transport_->probes(), 1);
  env_.Run(3 * kProbeInterval);
  EXPECT_EQ(transport_->probes(), 4);
  EXPECT_EQ(ReadSlots(), Slots{});
  EXPECT_TRUE(IsOk(server_->closing()));
}

TEST_F(ServerLivenessTest, ClientThatSpeaksIsNotProbed) {
  Connect();
  for (int i = 0; i < 10; ++i) {
    env_.Run(kProbeInterval / 2);
    Send({Ping()});
    ASSERT_EQ(Read(), Frames{Pong()});
  }
  EXPECT_EQ(transport_->probes(), 0);
}

}  // namespace
}  // namespace darpc::internal::harness
