// Go-away, close and hang-up, and what each means for the calls in flight.

#include "tests/protocol/scripted_peer.h"

namespace darpc::internal::rig {
namespace {

using ClientPartingTest = ScriptedServer;
using ServerPartingTest = ScriptedClient;

absl::Status ShuttingDown() { return absl::UnavailableError("the server is shutting down"); }

TEST_F(ClientPartingTest, GoAwayLosesLaterCallsAsNotRunAndLetsEarlierOnesFinish) {
  Connect();
  const Caller::Call& accepted = client_->Ask();
  const Caller::Call& later = client_->Ask();
  Read();
  Send({GoAway(accepted.ticket)});
  EXPECT_EQ(client_->retired(), ShuttingDown());
  EXPECT_TRUE(Is(later.status, Code::kUnavailable, "shutting down"));
  EXPECT_FALSE(MayHaveRun(later.status));
  EXPECT_EQ(accepted.fate, Fate::kInFlight);

  Send({Reply(accepted.ticket, "done")});
  EXPECT_EQ(accepted.reply, "done");
  EXPECT_TRUE(client_->gone());
}

TEST_F(ClientPartingTest, GoAwayGoesByGenerationNotByIndex) {
  Connect();
  const Caller::Call& finished = client_->Ask();
  const Caller::Call& accepted = client_->Ask();
  Send({Reply(finished.ticket)});
  const Caller::Call& later = client_->Ask();
  ASSERT_LT(later.ticket.index(), accepted.ticket.index());
  Send({GoAway(accepted.ticket)});
  EXPECT_EQ(later.fate, Fate::kLost);
  EXPECT_EQ(accepted.fate, Fate::kInFlight);
}

TEST_F(ClientPartingTest, IdleClientHangsUpAtAGoAway) {
  Connect();
  Send({GoAway({})});
  EXPECT_TRUE(client_->gone());
}

TEST_F(ClientPartingTest, DrainingClientHangsUpWhenItsLastCallIsWithdrawn) {
  Connect();
  Caller::Call& call = client_->Ask();
  Read();
  Send({GoAway(call.ticket)});
  client_->Withdraw(call);
  EXPECT_EQ(Read(), Frames{Cancel(call.ticket)});
  stage_.Settle();
  EXPECT_TRUE(client_->gone());
}

TEST_F(ClientPartingTest, CloseTellsWhichCallsMayHaveRun) {
  Connect();
  const Caller::Call& accepted = client_->Ask();
  const Caller::Call& later = client_->Ask();
  Send({Close(accepted.ticket, absl::PermissionDeniedError("expelled"))});
  for (const Caller::Call& call : client_->calls()) {
    EXPECT_TRUE(Is(call.status, Code::kUnavailable, "the server closed the connection: expelled"));
  }
  EXPECT_TRUE(MayHaveRun(accepted.status));
  EXPECT_FALSE(MayHaveRun(later.status));
  EXPECT_TRUE(client_->gone());
}

TEST_F(ClientPartingTest, HangUpKeepsTheRepliesThatArrivedAndTheRestMayHaveRun) {
  Connect();
  const Caller::Call& answered = client_->Ask();
  const Caller::Call& lost = client_->Ask();
  Read();
  Post({Reply(answered.ticket, "just in time")});
  HangUp();
  EXPECT_EQ(answered.reply, "just in time");
  EXPECT_EQ(lost.status, absl::UnavailableError(
                             "the connection to 192.0.2.1:9060 over rdma is lost: the peer closed "
                             "the connection (2 messages sent, 2 received)"));
  EXPECT_TRUE(MayHaveRun(lost.status));
}

TEST_F(ServerPartingTest, GoAwayNamesTheLastRequestAndLaterOnesDoNotRun) {
  Connect();
  Send({Request(Nth(1)), Request(Ticket(1, 2))});
  server_->endpoint().GoAway();
  server_->endpoint().GoAway();
  Send({Request(Ticket(2, 3))});
  EXPECT_EQ(Read(), Frames{GoAway(Ticket(1, 2))});
  EXPECT_EQ(server_->calls().size(), 2);
}

TEST_F(ServerPartingTest, DrainingServerClosesAfterItsLastAnswer) {
  Connect();
  Send({Request(Nth(1))});
  server_->endpoint().GoAway();
  Read();
  Send({Ping(), Cancel(Nth(1))});
  EXPECT_EQ(Read(), Frames{Pong()});
  EXPECT_EQ(server_->cancelled(), std::vector{Nth(1)});

  Send({});
  server_->Echo(server_->calls().at(0));
  EXPECT_EQ(Read(), (Frames{Reply(Nth(1)), Close(Nth(1), ShuttingDown())}));
  EXPECT_EQ(server_->closing(), ShuttingDown());
}

TEST_F(ServerPartingTest, GoAwayBeforeTheHelloHangsUpWithoutAWord) {
  Start();
  server_->endpoint().GoAway();
  EXPECT_EQ(ReadSlots(), Slots{});
  EXPECT_EQ(server_->closing(), ShuttingDown());
}

TEST_F(ServerPartingTest, CloseNamesTheRequestAfterWhichNoneWasAccepted) {
  Connect();
  server_->handler = [this](Callee::Call&) { server_->endpoint().StopAccepting(); };
  Send({Request(Nth(1)), Request(Nth(2))});
  server_->endpoint().Close(absl::AbortedError("first"));
  server_->endpoint().Close(absl::AbortedError("second"));
  EXPECT_EQ(Read(), Frames{Close(Nth(1), absl::AbortedError("first"))});
  EXPECT_EQ(server_->calls().size(), 1);
}

TEST_F(ServerPartingTest, NoFrameFollowsTheClose) {
  Connect();
  Send({Request(Nth(1)), Request(Nth(2))});
  server_->endpoint().Close(ShuttingDown());
  Read();
  server_->Echo(server_->calls().at(0));
  server_->Fail(server_->calls().at(1), absl::CancelledError());
  Send({Ping(), Request(Nth(3))});
  EXPECT_EQ(Read(), Frames{});
  EXPECT_EQ(server_->endpoint().unanswered(), 0);
}

TEST_F(ServerPartingTest, ClientHasAMomentToHangUpFirst) {
  Connect();
  server_->endpoint().Close(ShuttingDown());
  stage_.Run(absl::Milliseconds(100));
  EXPECT_FALSE(server_->gone());
  stage_.Run(absl::Milliseconds(900));
  EXPECT_TRUE(server_->gone());
}

TEST_F(ServerPartingTest, CallMayBeAnsweredAfterTheClientHasGone) {
  Connect();
  Send({Request(Nth(1))});
  HangUp();
  EXPECT_EQ(server_->closing(), PeerClosed());
  EXPECT_EQ(server_->endpoint().Reply(Nth(1), 1), nullptr);
  EXPECT_EQ(server_->endpoint().unanswered(), 0);
}

}  // namespace
}  // namespace darpc::internal::rig
