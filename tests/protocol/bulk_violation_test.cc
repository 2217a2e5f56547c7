// Each way in which a client can break the rules of pieces, streams and transfers. The server's
// side of these is the same code.

#include "src/protocol/bulk_state.h"
#include "tests/protocol/scripted_peer.h"
#include "tests/support/probe_service.h"

namespace darpc::internal::harness {
namespace {

class BulkViolationTest : public ScriptedClient {
 protected:
  static OwnedFrame Piece(Ticket ticket, size_t size) {
    return {FrameType::kPiece, 0, ticket, std::string(size, 'p')};
  }
  static OwnedFrame OfferOf(uint64_t id, uint8_t access = 3) {
    return {FrameType::kOffer, 0, Ticket(id), Fields(uint64_t{10}, access)};
  }

  void Reconnect() {
    owed_ = 0;
    Connect();
  }

  void ExpectClosedBy(const Frames& frames, std::string_view violation) {
    Send(frames);
    EXPECT_TRUE(Is(server_->closing(), Code::kInternal, Cat("protocol error: ", violation)));
    EXPECT_EQ(server_->endpoint().unanswered(), server_->calls().size());
  }

  void ExpectViolation(const Frames& frames, std::string_view violation) {
    Reconnect();
    ExpectClosedBy(frames, violation);
  }

  // Grants the middle of `memory_` on a new connection.
  Ticket Granted(Access access) {
    Reconnect();
    const Buffer middle = Buffer::Wrap(memory_).Slice(2, 4);
    return AsTicket(server_->endpoint().bulk().offers.Open(middle, access).id);
  }

  std::string memory_ = "..four..";
};

TEST_F(BulkViolationTest, LargeRequest) {
  ExpectViolation({LargeHead(Request(Nth(1)), kMessageLimit + 1)}, "a large message claims 65537");
  ExpectViolation({LargeHead(Request(Nth(1)), 0)}, "a large message claims 0");
  ExpectViolation({LargeHead(Request(Nth(1)), 10), Piece(Nth(1), 6), Piece(Nth(1), 5)},
                  "a large message runs past its size");
}

TEST_F(BulkViolationTest, FramesOfCallsThatHaveEndedAreSkipped) {
  Connect();
  Send({Piece(Nth(1), 5),
        {FrameType::kMessage, 0, Nth(1)},
        {FrameType::kWindow, 0, Nth(1)},
        {FrameType::kRevoke, 0, Nth(1)},
        {FrameType::kReleased, 0, Nth(1)}});
  EXPECT_TRUE(IsOk(server_->closing()));
}

TEST_F(BulkViolationTest, StreamFrames) {
  const OwnedFrame both = StreamingRequest(Nth(1), Streaming::kBoth);
  const OwnedFrame message = {FrameType::kMessage, 0, Nth(1)};
  const OwnedFrame half_close = {FrameType::kHalfClose, 0, Nth(1)};
  ExpectViolation({StreamingRequest(Nth(1), Streaming::kServer), message},
                  "a streamed message is out");
  ExpectViolation({both, half_close, message}, "a streamed message is out of place");
  ExpectViolation({both, LargeHead(message, 9), message}, "a streamed message is out of place");
  ExpectViolation({both, half_close, half_close}, "a half-close is out of place");
  ExpectViolation({both, {FrameType::kWindow, 0, Nth(1), Fields(uint64_t{1})}},
                  "a stream's reader has read more than was written");
}

TEST_F(BulkViolationTest, WriterThatIgnoresTheWindow) {
  Connect();
  Send({StreamingRequest(Nth(1), Streaming::kClient)});
  const OwnedFrame empty = {FrameType::kMessage, 0, Nth(1)};
  for (size_t cost = 0; cost < kStreamWindow; cost += 16 * Stream::kCostOfMessage) {
    Send(Frames(16, empty));
    Read();
  }
  ASSERT_TRUE(IsOk(server_->closing()));
  ExpectClosedBy({empty}, "a stream's window is overrun");
}

TEST_F(BulkViolationTest, ClientThatOutstaysItsDeadlineIsNotToldThatItHasEveryMessage) {
  Connect();
  OwnedFrame request = TimedRequest(Nth(1), {}, absl::Milliseconds(1));
  request.flags |= StreamingRequest(Nth(1), Streaming::kServer).flags;
  Send({request});
  Stream& stream = *server_->calls().at(0).stream;
  EXPECT_TRUE(IsOk(stream.TryWrite(test::Numbered(0, std::string(5000, 'm')))));
  env_.Jump(absl::Milliseconds(1));
  env_.Settle();
  absl::Status drained;
  stream.Drain([&](const absl::Status& sent) { drained = sent; });
  env_.Settle();
  EXPECT_TRUE(Is(drained, Code::kDeadlineExceeded));
}

TEST_F(BulkViolationTest, OfferedMemory) {
  ExpectViolation({OfferOf(1), OfferOf(1)}, "an offer is made twice");
  ExpectViolation({OfferOf(1, 4)}, "an offer is malformed");
  ExpectViolation({OfferOf(1), {FrameType::kKey, 0, Ticket(1)}}, "a key was not announced");
  ExpectViolation({OfferOf(1),
                   {FrameType::kAttachments, 0, Nth(1), Fields(uint64_t{1}, uint16_t{2})},
                   Request(Nth(1))},
                  "an attachment was not offered");
  ExpectViolation({{FrameType::kData, 0, Ticket(1), "x"}}, "data that was not asked for");
  ExpectViolation({{FrameType::kDone, 0, Ticket(1)}}, "a transfer is done before its time");
}

TEST_F(BulkViolationTest, TransferBeyondTheBoundsOrRightsTouchesNothing) {
  const auto read = [](Ticket offer, uint64_t offset, uint64_t size) {
    return OwnedFrame{FrameType::kRead, 0, offer, Fields(offset, size)};
  };
  const auto write = [](Ticket offer, uint64_t offset) {
    return OwnedFrame{FrameType::kWrite, 0, offer, Fields(offset) + "xx"};
  };
  ExpectClosedBy({read(Granted(Access::kRead), 1, 4)}, "a transfer is out of bounds");
  ExpectClosedBy({read(Granted(Access::kRead), 2, UINT64_MAX)}, "a transfer is out of bounds");
  ExpectClosedBy({write(Granted(Access::kWrite), 3)}, "a transfer is out of bounds");
  ExpectClosedBy({write(Granted(Access::kWrite), UINT64_MAX)}, "a transfer is out of bounds");
  ExpectClosedBy({read(Granted(Access::kWrite), 0, 1)}, "a transfer lacks the right");
  ExpectClosedBy({write(Granted(Access::kRead), 0)}, "a transfer lacks the right");
  ExpectClosedBy(
      Frames(kMaxPendingTransfers + 1, write(Ticket(Granted(Access::kWrite).bits() + 1), 0)),
      "too many transfers are under way");
  EXPECT_EQ(memory_, "..four..");
}

}  // namespace
}  // namespace darpc::internal::harness
