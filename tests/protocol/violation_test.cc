// Each way in which a peer can break the protocol, and what is tolerated instead.

#include "src/base/text.h"
#include "tests/protocol/scripted_peer.h"

namespace darpc::internal::harness {
namespace {

class ViolationByClientTest : public ScriptedClient {
 protected:
  void ExpectClosedFor(std::string_view violation) {
    EXPECT_TRUE(Is(server_->closing(), Code::kInternal, Cat("protocol error: ", violation)));
    EXPECT_TRUE(server_->gone());
  }

  // Each check uses a new connection.
  void ExpectViolation(const OwnedFrame& frame, std::string_view violation) {
    owed_ = 0;
    Connect();
    Send({frame});
    ExpectClosedFor(violation);
    EXPECT_TRUE(server_->calls().empty());
  }
};

TEST_F(ViolationByClientTest, SlotWithoutAHeaderCloses) {
  for (size_t size = 0; size < SlotHeader::kSize; ++size) {
    Start();
    SendRaw(std::string(size, '\0'));
    ExpectClosedFor("a slot without a header");
  }
}

TEST_F(ViolationByClientTest, FrameCutShortAnywhereCloses) {
  const std::string slot = Encode({.frames = {Hello("good day")}});
  for (size_t size = SlotHeader::kSize + 1; size < slot.size(); ++size) {
    Start();
    SendRaw(slot.substr(0, size));
    ExpectClosedFor("a frame runs past the end of its slot");
    EXPECT_EQ(server_->greeting(), std::nullopt);
  }
}

TEST_F(ViolationByClientTest, SlotWithoutACreditCloses) {
  Connect();
  for (int n = 1; n <= kMinReceiveSlots + 1; ++n) Post({Request(Nth(n))});
  env_.Settle();
  ExpectClosedFor("a slot was sent without a credit");
  EXPECT_EQ(server_->calls().size(), kMinReceiveSlots);
}

TEST_F(ViolationByClientTest, MoreCreditsThanSlotsClose) {
  Start();
  const auto spare = static_cast<uint16_t>(config_.peer_receive_slots - kMinReceiveSlots);
  SendRaw(Encode({.credits = spare}));
  EXPECT_TRUE(IsOk(server_->closing()));
  SendRaw(Encode({.credits = 1}));
  ExpectClosedFor("more credits than the peer has slots");
}

TEST_F(ViolationByClientTest, RequestBeforeTheHelloCloses) {
  Start();
  Send({Request(Nth(1), "long enough to pass for a hello")});
  ExpectClosedFor("the first frame is not a hello");
}

TEST_F(ViolationByClientTest, ShortHelloCloses) {
  Start();
  Send({{FrameType::kHello, 0, {}, std::string(kHelloPrefixSize - 1, '\0')}});
  ExpectClosedFor("a hello is cut short");
}

TEST_F(ViolationByClientTest, SecondHelloCloses) {
  ExpectViolation(Hello(), "an unexpected frame (type 1,");
}

TEST_F(ViolationByClientTest, FrameThatOnlyServersOrNobodySendsCloses) {
  for (const int type : {0, 2, 4, 5, 8, 9, 10, 12, 13, 28, 127}) {
    ExpectViolation({static_cast<FrameType>(type)}, Cat("an unexpected frame (type ", type, ","));
  }
}

TEST_F(ViolationByClientTest, RequestWithWrongFlagsCloses) {
  for (const int flip : {2, 8, 64, 128}) {
    OwnedFrame request = Request(Nth(1));
    request.flags ^= flip;
    ExpectViolation(request, "a request has the wrong flags");
  }
}

TEST_F(ViolationByClientTest, RequestWithoutAWholeMethodCloses) {
  OwnedFrame request = Request(Nth(1));
  request.payload.pop_back();
  ExpectViolation(request, "a request is cut short");
}

TEST_F(ViolationByClientTest, RequestWithoutAWholeDeadlineCloses) {
  OwnedFrame request = TimedRequest(Nth(1), {}, absl::Seconds(1));
  request.payload.pop_back();
  ExpectViolation(request, "a request is cut short");
}

TEST_F(ViolationByClientTest, TicketOfGenerationZeroCloses) {
  ExpectViolation(Request(Nth(0)), "a request's ticket is not new");
}

TEST_F(ViolationByClientTest, RepeatedGenerationClosesAndRunsOnce) {
  Connect();
  Send({Request(Ticket(0, 5)), Request(Ticket(1, 5))});
  ExpectClosedFor("a request's ticket is not new");
  EXPECT_EQ(server_->calls().size(), 1);
}

TEST_F(ViolationByClientTest, MetadataForAnotherCallCloses) {
  for (const OwnedFrame& next : {Request(Nth(2)), MetadataOf(Nth(2), "k", "v")}) {
    owed_ = 0;
    Connect();
    Send({MetadataOf(Nth(1), "k", "v"), next});
    ExpectClosedFor("metadata is not followed by the frame that it belongs to");
  }
}

TEST_F(ViolationByClientTest, MetadataCutShortCloses) {
  Connect();
  OwnedFrame metadata = MetadataOf(Nth(1), "key", "value");
  metadata.payload.pop_back();
  Send({metadata, Request(Nth(1))});
  ExpectClosedFor("metadata is cut short");
  EXPECT_TRUE(server_->calls().empty());
}

TEST_F(ViolationByClientTest, MetadataWithoutEndCloses) {
  Connect();
  for (size_t sent = 0; sent <= Metadata::kMaxBytes; sent += 128) {
    ASSERT_TRUE(IsOk(server_->closing()));
    Send({{FrameType::kMetadata, 0, Nth(1), std::string(128, '\0')}});
    Read();
  }
  ExpectClosedFor("metadata is beyond the limit");
}

TEST_F(ViolationByClientTest, RepliesBeforeAViolationLeaveAndNothingAfterItRuns) {
  Connect();
  EchoAtOnce();
  Post({Request(Nth(1), "before"), Pong(), Request(Nth(2))});
  Post({Request(Nth(3))});
  EXPECT_EQ(Read(), Frames{Reply(Nth(1), "before")});
  EXPECT_EQ(server_->calls().size(), 1);
}

TEST_F(ViolationByClientTest, ViolationLeavesAnotherConnectionOfTheLoopAlone) {
  Connect();
  EchoAtOnce();
  FakeTransport& other_transport = FakeTransport::On(env_, config_);
  TestServer other(env_, other_transport.MakeLink(), settings_);
  ASSERT_TRUE(IsOk(other.endpoint().Start()));
  other_transport.Arrive("x");
  Send({Request(Nth(1))});
  EXPECT_TRUE(other.gone());
  EXPECT_EQ(Read(), Frames{Reply(Nth(1))});
}

TEST_F(ViolationByClientTest, OptionalFramesAreSkippedEvenBeforeTheHello) {
  Start();
  Send({{FrameType::kFirstOptional, 0xff, Nth(9), "news"},
        Hello(),
        {FrameType{255}},
        Request(Nth(1))});
  EXPECT_TRUE(IsOk(server_->closing()));
  EXPECT_EQ(server_->calls().size(), 1);
}

TEST_F(ViolationByClientTest, UnknownSlotFlagsAreIgnored) {
  Connect();
  SendRaw(Encode({.flags = 0xfffe, .frames = {Ping()}}));
  EXPECT_EQ(Read(), Frames{Pong()});
}

class ViolationByServerTest : public ScriptedServer {
 protected:
  void ExpectClosedFor(std::string_view violation) {
    EXPECT_TRUE(Is(client_->retired(), Code::kInternal, Cat("protocol error: ", violation)));
    EXPECT_TRUE(client_->gone());
  }

  // Each check uses a new connection, on which the call `Nth(1)` is in flight.
  void ExpectViolation(const OwnedFrame& frame, std::string_view violation) {
    owed_ = 0;
    Connect();
    const TestClient::Call& call = client_->StartCall();
    ASSERT_EQ(Read(), Frames{Request(Nth(1))});
    Send({frame});
    ExpectClosedFor(violation);
    EXPECT_TRUE(Is(call.status, Code::kUnavailable, violation));
    EXPECT_TRUE(MayHaveRun(call.status));
  }
};

TEST_F(ViolationByServerTest, SlotWithoutAHeaderCloses) {
  Connect();
  SendRaw("");
  ExpectClosedFor("a slot without a header");
}

TEST_F(ViolationByServerTest, ShortWelcomeCloses) {
  ASSERT_TRUE(IsOk(Start()));
  Send({{FrameType::kWelcome, 0, {}, std::string(kWelcomeSize - 1, '\1')}});
  ExpectClosedFor("a welcome is cut short");
}

TEST_F(ViolationByServerTest, QueueDepthOfZeroCloses) {
  ASSERT_TRUE(IsOk(Start()));
  Send({Welcome(0)});
  ExpectClosedFor("a welcome has a queue depth of zero");
}

TEST_F(ViolationByServerTest, WelcomeToACoreThatThereIsNotCloses) {
  ASSERT_TRUE(IsOk(Start()));
  Send({{FrameType::kWelcome,
         0,
         {},
         Fields(kNoFeatures, 1U, uint16_t{2}, uint16_t{2}, kMessageLimit)}});
  ExpectClosedFor("a welcome names a core that there is not");
}

TEST_F(ViolationByServerTest, ShortRedirectCloses) {
  ASSERT_TRUE(IsOk(Start()));
  Send({{FrameType::kRedirect, 0, {}, "x"}});
  ExpectClosedFor("a redirect is cut short");
}

TEST_F(ViolationByServerTest, SecondWelcomeCloses) {
  ExpectViolation(Welcome(1), "an unexpected frame (type 2,");
}

TEST_F(ViolationByServerTest, FrameThatOnlyClientsOrNobodySendsCloses) {
  for (const int type : {0, 1, 3, 6, 7, 13, 14, 28, 127}) {
    ExpectViolation({static_cast<FrameType>(type)}, Cat("an unexpected frame (type ", type, ","));
  }
}

TEST_F(ViolationByServerTest, AnswerWithWrongFlagsCloses) {
  for (const int flip : {9, 2, 4, 16, 128}) {
    for (OwnedFrame answer : {Reply(Nth(1)), Error(Nth(1), absl::AbortedError(""))}) {
      answer.flags ^= flip;
      ExpectViolation(answer, "an answer has the wrong flags");
    }
  }
}

TEST_F(ViolationByServerTest, OptionalFramesAreSkipped) {
  Connect();
  const TestClient::Call& call = client_->StartCall();
  Send({{FrameType::kFirstOptional, FrameHeader::kEnd, call.ticket, "news"},
        Reply(call.ticket, "yes")});
  EXPECT_EQ(call.reply, "yes");
  EXPECT_TRUE(client_->ready());
}

}  // namespace
}  // namespace darpc::internal::harness
