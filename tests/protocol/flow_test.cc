// How frames are packed into slots, and how slots are paid for.

#include "tests/protocol/scripted_peer.h"

namespace darpc::internal::harness {
namespace {

using ClientFlowTest = ScriptedServer;
using ServerFlowTest = ScriptedClient;

constexpr uint16_t kShort = SlotHeader::kShortOfCredits;

TEST_F(ClientFlowTest, CallsOfOneRoundShareASlot) {
  Connect();
  const Ticket first = client_->StartCall("one").ticket;
  const Ticket second = client_->StartCall("two").ticket;
  EXPECT_TRUE(transport_->outbox().empty());
  EXPECT_EQ(ReadSlots(), (Slots{{1, 0, {Request(first, "one"), Request(second, "two")}}}));
}

TEST_F(ClientFlowTest, SlotsOfOneRoundShareADoorbell) {
  Connect(/*credits=*/8);
  const int before = transport_->doorbells();
  for (const char filler : {'a', 'b', 'c', 'd'}) client_->StartCall(Bulky(filler));
  env_.loop().Step();
  EXPECT_EQ(transport_->outbox().size(), 4);
  EXPECT_EQ(transport_->doorbells(), before + 1);
}

TEST_F(ClientFlowTest, LinkDoesNotShrinkUnderASlotThatATimerHasOpened) {
  config_.most_receive_slots = 8;
  Connect(/*credits=*/8);
  client_->StartCall();
  SendRaw(Encode({0, kShort, {}}));
  env_.Run(kLiveness * 3 / 20);
  // The ping's timer and the idle timer are now due in the same round.
  env_.Jump(absl::Seconds(1));
  EXPECT_EQ(Read().back(), Ping());
  EXPECT_EQ(transport_->shrinks(), 1);
}

TEST_F(ClientFlowTest, RequestsCarryAllTheCredits) {
  Connect();
  for (int n = 1; n <= 20; ++n) {
    client_->StartCall();
    ASSERT_EQ(ReadSlots(), (Slots{{1, 0, {Request(Nth(n))}}}));
    Send({Reply(Nth(n))});
    ASSERT_EQ(ReadSlots(), Slots{});
  }
}

TEST_F(ClientFlowTest, LastCreditWaitsUntilItCanReturnOne) {
  Connect();
  const TestClient::Call& a = client_->StartCall(Bulky('a'));
  const TestClient::Call& b = client_->StartCall(Bulky('b'));
  const TestClient::Call& c = client_->StartCall(Bulky('c'));
  EXPECT_EQ(ReadSlots(), (Slots{{1, 0, {Request(a.ticket, Bulky('a'))}},
                                {0, kShort, {Request(b.ticket, Bulky('b'))}}}));
  EXPECT_EQ(c.state, CallState::kQueued);

  SendRaw(Encode({.credits = 0}));
  EXPECT_EQ(ReadSlots(), (Slots{{1, kShort, {Request(c.ticket, Bulky('c'))}}}));
}

// A channel tries all its Endpoints in OnRoom, so two full ones would wake each other for ever.
TEST_F(ClientFlowTest, CallThatFindsNoRoomDoesNotTriggerOnRoom) {
  Connect();
  client_->StartCall(Bulky('a'));
  client_->StartCall(Bulky('b'));
  env_.Settle();
  const int before = client_->on_room_calls();
  ASSERT_EQ(client_->StartCall().state, CallState::kQueued);
  env_.Settle();
  EXPECT_EQ(client_->on_room_calls(), before);
}

TEST_F(ClientFlowTest, CallDoesNotOvertakeACancelInTheBacklog) {
  config_.send_slots = 1;
  config_.doorbell_frees_send_slots = false;
  Connect();
  transport_->CompleteSend();
  TestClient::Call& first = client_->StartCall();
  Read();
  client_->Withdraw(first);
  transport_->CompleteSend();
  const TestClient::Call& second = client_->StartCall();
  env_.Settle();
  EXPECT_EQ(Read(), (Frames{Cancel(first.ticket), Request(second.ticket)}));
}

TEST_F(ClientFlowTest, SendSlotThatTheDoorbellFreesIsUsedInTheSameRound) {
  config_.send_slots = 1;
  Connect(/*credits=*/8);
  for (const char filler : {'a', 'b', 'c'}) client_->StartCall(Bulky(filler));
  env_.loop().Step();
  EXPECT_EQ(transport_->outbox().size(), 3);
}

TEST_F(ServerFlowTest, RepliesCarryAllTheCredits) {
  Connect();
  EchoAtOnce();
  for (int n = 1; n <= 20; ++n) {
    Send({Request(Nth(n))});
    ASSERT_EQ(ReadSlots(), (Slots{{1, 0, {Reply(Nth(n))}}}));
  }
}

TEST_F(ServerFlowTest, RepliesToTheSlotsOfOneRoundShareASlot) {
  Connect();
  EchoAtOnce();
  Post({Request(Nth(1))});
  Post({Request(Nth(2))});
  EXPECT_EQ(ReadSlots(), (Slots{{2, 0, {Reply(Nth(1)), Reply(Nth(2))}}}));
}

TEST_F(ServerFlowTest, CreditsTravelAloneExactlyWhenThePeerHasOneLeft) {
  config_.first_receive_slots = config_.most_receive_slots = 8;
  Connect();
  for (int n = 1; n <= 6; ++n) Send({Request(Nth(n))});
  EXPECT_EQ(ReadSlots(), Slots{});
  Send({Request(Nth(7))});
  EXPECT_EQ(ReadSlots(), (Slots{{.credits = 7}}));
}

TEST_F(ServerFlowTest, PeerThatIsShortOfCreditsGetsMoreSlots) {
  config_.most_receive_slots = 64;
  Connect();
  SendRaw(Encode({1, 0, {Ping()}}));
  EXPECT_EQ(ReadSlots(), (Slots{{1, 0, {Pong()}}}));
  SendRaw(Encode({1, kShort, {Ping()}}));
  EXPECT_EQ(ReadSlots(), (Slots{{1 + kMinReceiveSlots, 0, {Pong()}}}));
}

TEST_F(ServerFlowTest, BacklogLeavesInOrderAsSendsComplete) {
  config_.send_slots = 1;
  config_.doorbell_frees_send_slots = false;
  config_.first_receive_slots = config_.most_receive_slots = 8;
  Connect();
  EchoAtOnce();
  owed_ += 8;
  Send({Request(Nth(1), Bulky('a'))});
  Send({Request(Nth(2), Bulky('b'))});
  Send({Request(Nth(3), "would fit beside the first")});
  EXPECT_EQ(Read(), Frames{});

  transport_->CompleteSend();
  EXPECT_EQ(Read(), Frames{Reply(Nth(1), Bulky('a'))});
  transport_->CompleteSend();
  EXPECT_EQ(Read(),
            (Frames{Reply(Nth(2), Bulky('b')), Reply(Nth(3), "would fit beside the first")}));
}

}  // namespace
}  // namespace darpc::internal::harness
