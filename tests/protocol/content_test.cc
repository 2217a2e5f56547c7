// Small attachments that travel with their request, in content frames.

#include "src/protocol/bulk_state.h"
#include "tests/protocol/scripted_peer.h"
#include "tests/support/bytes.h"

namespace darpc::internal::harness {
namespace {

constexpr FrameType kContentType{32};

class ClientContentTest : public ScriptedServer {
 protected:
  // Starts a call against a server with `features`, and returns the content that comes with it.
  std::string ContentOf(std::vector<Attachment> attachments, uint32_t features = kWithBulk) {
    EXPECT_TRUE(IsOk(Start()));
    Read();
    Send({Welcome(settings_.queue_depth, features)});
    auto extras = std::make_unique<CallExtras>();
    extras->attachments = std::move(attachments);
    client_->StartCall("", kNever, std::move(extras));
    std::string content;
    for (Frames frames; !(frames = Read()).empty(); Send({})) {
      for (const OwnedFrame& frame : frames) {
        if (frame.type == kContentType) content += frame.payload;
        if (frame.type == FrameType::kRequest) return content;
      }
    }
    return "no request came";
  }
};

TEST_F(ClientContentTest, ReadOnlyAttachmentsTravelAsFarAsSixteenKibibytesGo) {
  const std::string first = test::Pattern(10 << 10, 1);
  const std::string last = test::Pattern(6 << 10, 2);
  EXPECT_TRUE(ContentOf({{test::Holding(first)},
                         {test::Blank(10), Access::kReadWrite},
                         {test::Blank(7 << 10)},
                         {test::Holding(last)},
                         {test::Blank(1)}}) == first + last);
}

TEST_F(ClientContentTest, ServerWithoutTheFeatureGetsNone) {
  EXPECT_EQ(ContentOf({{test::Blank(10)}}, kWithBackpressure), "");
}

class ServerContentTest : public ScriptedClient {
 protected:
  static constexpr size_t kBudget = 1 << 20;
  static inline const Ticket kOffer{1};

  ServerContentTest() { settings_.budget = std::make_shared<MemoryBudget>(kBudget); }

  static OwnedFrame OfferOf(uint64_t size, Access access = Access::kRead) {
    return {FrameType::kOffer, 0, kOffer, Fields(size, access)};
  }
  static OwnedFrame Content(std::string bytes) {
    return {kContentType, 0, kOffer, std::move(bytes)};
  }

  void ConnectWith(uint32_t features) {
    owed_ = 0;
    Start();
    Send({Hello("", {}, features)});
    Read();
  }

  void ExpectViolation(const Frames& frames, std::string_view what, uint32_t features = kWithBulk) {
    ConnectWith(features);
    Send(frames);
    EXPECT_TRUE(Is(server_->closing(), Code::kInternal, what));
  }

  // Starts to read all of the offer into `local_`, and returns the frames that ask for it.
  Frames ReadOffer() {
    server_->endpoint().bulk().transfers.Start(std::make_shared<Transfer>(
        std::shared_ptr<Loop>(std::shared_ptr<Loop>(), &env_.loop()),
        TransferSpec{AsOffer(kOffer), Direction::kRead, 0, local_}, kNever));
    return Read();
  }

  const Buffer local_ = test::Blank(4);
};

TEST_F(ServerContentTest, IsReadWithoutARoundTrip) {
  ConnectWith(kWithBulk);
  Send({OfferOf(4), Content("fo"), Content("ur")});
  EXPECT_EQ(ReadOffer(), Frames{});
  EXPECT_EQ(local_.text(), "four");
}

TEST_F(ServerContentTest, IsDroppedAndAskedForAgainIfMemoryIsShort) {
  ConnectWith(kWithBulk);
  {
    const MemoryCharge all(server_->endpoint().account(), kBudget);
    Send({OfferOf(4), Content("fo")});
  }
  Send({Content("ur")});
  EXPECT_EQ(ReadOffer(), (Frames{{FrameType::kRead, 0, kOffer, Fields(uint64_t{0}, uint64_t{4})}}));
  EXPECT_EQ(local_.text(), "....");
}

TEST_F(ServerContentTest, OfferAndContentCountAgainstTheBudgetUntilTheyAreReleased) {
  ConnectWith(kWithBulk);
  const MemoryAccount& account = *server_->endpoint().account();
  const size_t idle = account.held();
  Send({OfferOf(4)});
  const size_t offered = account.held();
  EXPECT_GT(offered, idle);
  Send({Content("four")});
  EXPECT_EQ(account.held(), offered + 4);
  server_->endpoint().bulk().transfers.Release(AsOffer(kOffer));
  EXPECT_EQ(account.held(), idle);
}

TEST_F(ServerContentTest, Violations) {
  ExpectViolation({Content("x")}, "an unexpected frame");
  ExpectViolation({OfferOf(4), Content("x")}, "an unexpected frame", kWithBackpressure);
  ExpectViolation({OfferOf(4), Content("")}, "does not fit");
  ExpectViolation({OfferOf(4), Content("abc"), Content("de")}, "does not fit");
  ExpectViolation({OfferOf(4, Access::kReadWrite), Content("x")}, "does not fit");
  ExpectViolation({OfferOf((16 << 10) + 1), Content("x")}, "does not fit");
}

}  // namespace
}  // namespace darpc::internal::harness
