// Requests, answers and cancels on a healthy connection.

#include "tests/protocol/scripted_peer.h"

namespace darpc::internal::harness {
namespace {

using ClientCallTest = ScriptedServer;
using ServerCallTest = ScriptedClient;

TEST_F(ClientCallTest, RepliesFindTheirCallsInAnyOrder) {
  Connect();
  const TestClient::Call& first = client_->StartCall("one");
  const TestClient::Call& second = client_->StartCall("two");
  EXPECT_EQ(Read(), (Frames{Request(first.ticket, "one"), Request(second.ticket, "two")}));
  Send({Reply(second.ticket, "2"), Reply(first.ticket, "1")});
  EXPECT_EQ(first.reply, "1");
  EXPECT_EQ(second.reply, "2");
}

TEST_F(ClientCallTest, LargestRequestWithADeadlineFillsItsSlot) {
  Connect();
  client_->StartCall(std::string(client_->endpoint().slot_capacity(), 'x'), env_.Now());
  env_.Settle();
  ASSERT_EQ(transport_->outbox().size(), 1);
  EXPECT_EQ(transport_->outbox().front().size(), config_.slot_size);
}

TEST_F(ClientCallTest, CallBeyondTheQueueDepthWaitsForAPlace) {
  settings_.queue_depth = 1;
  Connect();
  const TestClient::Call& first = client_->StartCall("one");
  const TestClient::Call& second = client_->StartCall("two");
  EXPECT_EQ(Read(), Frames{Request(first.ticket, "one")});
  Send({Reply(first.ticket)});
  EXPECT_EQ(Read(), Frames{Request(second.ticket, "two")});
}

TEST_F(ClientCallTest, WithdrawnCallGivesItsPlaceBackAndItsLateReplyIsDropped) {
  settings_.queue_depth = 1;
  Connect();
  TestClient::Call& first = client_->StartCall();
  const TestClient::Call& second = client_->StartCall();
  Read();
  client_->Withdraw(first);
  env_.Settle();
  EXPECT_EQ(Read(), (Frames{Cancel(first.ticket), Request(second.ticket)}));
  ASSERT_EQ(first.ticket.index(), second.ticket.index());

  Send({Reply(first.ticket, "late")});
  EXPECT_EQ(first.state, CallState::kWithdrawn);
  EXPECT_EQ(second.state, CallState::kInFlight);
}

TEST_F(ClientCallTest, ForgedAndRepeatedRepliesAreDropped) {
  Connect();
  const TestClient::Call& call = client_->StartCall();
  Send({Reply({}), Reply(Ticket(0, 2)), Reply(Ticket(1, 1)), Reply(Ticket(UINT64_MAX))});
  EXPECT_EQ(call.state, CallState::kInFlight);
  Send({Reply(call.ticket, "first"), Reply(call.ticket, "second")});
  EXPECT_EQ(call.reply, "first");
  EXPECT_TRUE(client_->ready());
}

TEST_F(ClientCallTest, HandlersErrorArrivesUnchangedAndMayHaveRun) {
  Connect();
  const TestClient::Call& call = client_->StartCall();
  Send({Error(call.ticket, absl::NotFoundError("no such file"))});
  EXPECT_EQ(call.status, absl::NotFoundError("no such file"));
  EXPECT_TRUE(MayHaveRun(call.status));
}

TEST_F(ClientCallTest, RefusalNamesTheMethodAndDidNotRun) {
  Connect();
  const TestClient::Call& call = client_->StartCall();
  Send({Refusal(call.ticket, absl::UnimplementedError("what?"))});
  EXPECT_TRUE(Is(call.status, Code::kUnimplemented, "test.Api/Call: what?"));
  EXPECT_FALSE(MayHaveRun(call.status));
}

TEST_F(ClientCallTest, ErrorWithoutAnErrorCodeIsUnknown) {
  Connect();
  for (const std::string& payload : {std::string(), Fields(uint8_t{0}), Fields(uint8_t{17})}) {
    const TestClient::Call& call = client_->StartCall();
    Read();
    Send({{FrameType::kError, FrameHeader::kEnd, call.ticket, payload}});
    EXPECT_TRUE(Is(call.status, Code::kUnknown));
  }
}

TEST_F(ServerCallTest, RequestReachesTheOwnerAndAnswersLeaveInTheirOwnOrder) {
  Connect();
  Send({Request(Nth(1), "one"), Request(Nth(2), "two")});
  ASSERT_EQ(server_->calls().size(), 2);
  EXPECT_EQ(server_->calls()[0].method, kMethod.id);
  EXPECT_EQ(server_->endpoint().unanswered(), 2);

  server_->Echo(server_->calls()[1]);
  server_->Fail(server_->calls()[0], absl::AbortedError("no"));
  EXPECT_EQ(Read(), (Frames{Reply(Nth(2), "two"), Error(Nth(1), absl::AbortedError("no"))}));
  EXPECT_EQ(server_->endpoint().unanswered(), 0);
}

TEST_F(ServerCallTest, LongErrorIsCutToFitASlot) {
  Connect();
  Send({Request(Nth(1))});
  server_->Fail(server_->calls().at(0), absl::AbortedError(std::string(100'000, 'e')));
  const std::string kept(server_->endpoint().slot_capacity(), 'e');
  EXPECT_EQ(Read(), Frames{Error(Nth(1), absl::AbortedError(kept))});
}

TEST_F(ServerCallTest, CancelReachesTheOwner) {
  Connect();
  Send({Request(Nth(1)), Cancel(Nth(1))});
  EXPECT_EQ(server_->cancelled(), std::vector{Nth(1)});
}

TEST_F(ServerCallTest, CancelledCallCountsAgainstTheLimitUntilItIsAnswered) {
  settings_.max_unfinished_calls = 1;
  Connect();
  Send({Request(Nth(1)), Cancel(Nth(1)), Request(Nth(2))});
  const absl::Status full = absl::ResourceExhaustedError(
      "the server has 1 unfinished calls of this connection, its limit (max_unfinished_calls)");
  EXPECT_EQ(Read(), Frames{Refusal(Nth(2), full)});

  server_->Echo(server_->calls().at(0));
  Send({Request(Nth(3))});
  EXPECT_EQ(server_->calls().back().ticket, Nth(3));
}

TEST_F(ServerCallTest, ClientThatNeverReadsRunsFewHandlersAndIsCutOff) {
  constexpr int kRequestsPerSlot = 2048;
  constexpr int kMostUnreadRefusals = 65536;
  config_.slot_size = kMaxSlotSize;
  config_.first_receive_slots = config_.most_receive_slots = 64;
  config_.send_slots = 1;
  config_.doorbell_frees_send_slots = false;  // So the welcome is the last slot to leave.
  Connect();
  EchoAtOnce();

  int sent = 0;
  while (!server_->gone() && transport_->posted() > 0) {
    Frames requests(kRequestsPerSlot, Request({}));
    for (OwnedFrame& request : requests) request.ticket = Nth(++sent);
    Send(std::move(requests));
  }
  EXPECT_TRUE(Is(server_->closing(), Code::kResourceExhausted, "does not read its replies"));
  EXPECT_EQ(server_->calls().size(), settings_.max_unfinished_calls);
  EXPECT_EQ(sent, kMostUnreadRefusals + kRequestsPerSlot);
}

}  // namespace
}  // namespace darpc::internal::harness
