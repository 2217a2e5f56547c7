// Go-away, close and hang-up, and what each means for the calls in flight.

#include "tests/protocol/scripted_peer.h"

namespace darpc::internal::harness {
namespace {

using ClientDisconnectTest = ScriptedServer;
using ServerDisconnectTest = ScriptedClient;

absl::Status ShuttingDown() { return absl::UnavailableError("the server is shutting down"); }

TEST_F(ClientDisconnectTest, GoAwayLosesLaterCallsAsNotRunAndLetsEarlierOnesFinish) {
  Connect();
  const TestClient::Call& accepted = client_->StartCall();
  const TestClient::Call& later = client_->StartCall();
  Read();
  Send({GoAway(accepted.ticket)});
  EXPECT_EQ(client_->retired(), ShuttingDown());
  EXPECT_TRUE(Is(later.status, Code::kUnavailable, "shutting down"));
  EXPECT_FALSE(MayHaveRun(later.status));
  EXPECT_EQ(accepted.state, CallState::kInFlight);

  Send({Reply(accepted.ticket, "done")});
  EXPECT_EQ(accepted.reply, "done");
  EXPECT_TRUE(client_->gone());
}

TEST_F(ClientDisconnectTest, GoAwayGoesByGenerationNotByIndex) {
  Connect();
  const TestClient::Call& finished = client_->StartCall();
  const TestClient::Call& accepted = client_->StartCall();
  Send({Reply(finished.ticket)});
  const TestClient::Call& later = client_->StartCall();
  ASSERT_LT(later.ticket.index(), accepted.ticket.index());
  Send({GoAway(accepted.ticket)});
  EXPECT_EQ(later.state, CallState::kLost);
  EXPECT_EQ(accepted.state, CallState::kInFlight);
}

TEST_F(ClientDisconnectTest, IdleClientHangsUpAtAGoAway) {
  Connect();
  Send({GoAway({})});
  EXPECT_TRUE(client_->gone());
}

TEST_F(ClientDisconnectTest, DrainingClientHangsUpWhenItsLastCallIsWithdrawn) {
  Connect();
  TestClient::Call& call = client_->StartCall();
  Read();
  Send({GoAway(call.ticket)});
  client_->Withdraw(call);
  EXPECT_EQ(Read(), Frames{Cancel(call.ticket)});
  env_.Settle();
  EXPECT_TRUE(client_->gone());
}

TEST_F(ClientDisconnectTest, CloseTellsWhichCallsMayHaveRun) {
  Connect();
  const TestClient::Call& accepted = client_->StartCall();
  const TestClient::Call& later = client_->StartCall();
  Send({Close(accepted.ticket, absl::PermissionDeniedError("expelled"))});
  for (const TestClient::Call& call : client_->calls()) {
    EXPECT_TRUE(Is(call.status, Code::kUnavailable, "the server closed the connection: expelled"));
  }
  EXPECT_TRUE(MayHaveRun(accepted.status));
  EXPECT_FALSE(MayHaveRun(later.status));
  EXPECT_TRUE(client_->gone());
}

TEST_F(ClientDisconnectTest, HangUpKeepsTheRepliesThatArrivedAndTheRestMayHaveRun) {
  Connect();
  const TestClient::Call& answered = client_->StartCall();
  const TestClient::Call& lost = client_->StartCall();
  Read();
  Post({Reply(answered.ticket, "just in time")});
  HangUp();
  EXPECT_EQ(answered.reply, "just in time");
  EXPECT_EQ(lost.status, absl::UnavailableError(
                             "the connection to 192.0.2.1:9060 over rdma is lost: the peer closed "
                             "the connection (2 messages sent, 2 received)"));
  EXPECT_TRUE(MayHaveRun(lost.status));
}

TEST_F(ServerDisconnectTest, GoAwayNamesTheLastRequestAndLaterOnesDoNotRun) {
  Connect();
  Send({Request(Nth(1)), Request(Ticket(1, 2))});
  server_->endpoint().GoAway();
  server_->endpoint().GoAway();
  Send({Request(Ticket(2, 3))});
  EXPECT_EQ(Read(), Frames{GoAway(Ticket(1, 2))});
  EXPECT_EQ(server_->calls().size(), 2);
}

TEST_F(ServerDisconnectTest, DrainingServerClosesAfterItsLastAnswer) {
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

TEST_F(ServerDisconnectTest, GoAwayBeforeTheHelloHangsUpWithoutAWord) {
  Start();
  server_->endpoint().GoAway();
  EXPECT_EQ(ReadSlots(), Slots{});
  EXPECT_EQ(server_->closing(), ShuttingDown());
}

TEST_F(ServerDisconnectTest, CloseNamesTheRequestAfterWhichNoneWasAccepted) {
  Connect();
  server_->handler = [this](TestServer::Call&) { server_->endpoint().StopAccepting(); };
  Send({Request(Nth(1)), Request(Nth(2))});
  server_->endpoint().Close(absl::AbortedError("first"));
  server_->endpoint().Close(absl::AbortedError("second"));
  EXPECT_EQ(Read(), Frames{Close(Nth(1), absl::AbortedError("first"))});
  EXPECT_EQ(server_->calls().size(), 1);
}

TEST_F(ServerDisconnectTest, NoFrameFollowsTheClose) {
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

TEST_F(ServerDisconnectTest, ClientHasAMomentToHangUpFirst) {
  Connect();
  server_->endpoint().Close(ShuttingDown());
  env_.Run(absl::Milliseconds(100));
  EXPECT_FALSE(server_->gone());
  env_.Run(absl::Milliseconds(900));
  EXPECT_TRUE(server_->gone());
}

TEST_F(ServerDisconnectTest, CallMayBeAnsweredAfterTheClientHasGone) {
  Connect();
  Send({Request(Nth(1))});
  HangUp();
  EXPECT_EQ(server_->closing(), PeerClosed());
  EXPECT_EQ(server_->endpoint().Reply(Nth(1), 1), nullptr);
  EXPECT_EQ(server_->endpoint().unanswered(), 0);
}

}  // namespace
}  // namespace darpc::internal::harness
