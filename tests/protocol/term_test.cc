// The flag of an offer with a term, and the byte counts of a released frame.

#include "src/protocol/bulk_state.h"
#include "tests/protocol/scripted_peer.h"

namespace darpc::internal::harness {
namespace {

class ServerTermTest : public ScriptedClient {
 protected:
  OwnedFrame OfferWithTerm(uint32_t features) {
    Start();
    Send({Hello("", {}, features)});
    Read();
    offers().Open(Buffer::FromString("four"), Access::kRead, nullptr,
                  env_.Now() + std::chrono::hours(1));
    return Read().at(0);
  }

  OfferedMemory& offers() { return server_->endpoint().bulk().offers; }
};

TEST_F(ServerTermTest, OfferHasFlagFourAndItsReleaseReportsTheBytes) {
  const OwnedFrame offer = OfferWithTerm(kWithTerms);
  EXPECT_EQ(offer.flags, 4);
  Send({{FrameType::kReleased, 0, offer.ticket, Fields(uint64_t{8}, uint64_t{3})}});
  EXPECT_TRUE(offers().empty());
  EXPECT_EQ(server_->endpoint().bulk_bytes().sent.get(), 8);
  EXPECT_EQ(server_->endpoint().bulk_bytes().received.get(), 3);
}

TEST_F(ServerTermTest, ClientWithoutTheFeatureGetsNoFlag) {
  EXPECT_EQ(OfferWithTerm(kWithBulk).flags, 0);
}

class ClientTermTest : public ScriptedServer {
 protected:
  static inline const Ticket kOffer{7};

  Frames AfterDropping(uint32_t features, uint8_t flags) {
    EXPECT_TRUE(IsOk(Start()));
    Read();
    Send({Welcome(settings_.queue_depth, features),
          {FrameType::kOffer, flags, kOffer, Fields(uint64_t{4}, Access::kRead)}});
    Read();
    client_->endpoint().bulk().transfers.OnRegionDropped(AsOffer(kOffer));
    return Read();
  }
};

TEST_F(ClientTermTest, DroppedRegionReleasesAnOfferWithATerm) {
  const OwnedFrame released = {FrameType::kReleased, 0, kOffer, Fields(uint64_t{0}, uint64_t{0})};
  EXPECT_EQ(AfterDropping(kWithTerms, 4), Frames{released});
}

TEST_F(ClientTermTest, DroppedRegionLeavesAnyOtherOfferOpen) {
  EXPECT_EQ(AfterDropping(kWithTerms, 0), Frames{});
}

TEST_F(ClientTermTest, ServerWithoutTheFeatureGetsAnEmptyRelease) {
  EXPECT_EQ(AfterDropping(kWithBulk, 4), Frames{});
  Send({{FrameType::kRevoke, 0, kOffer}});
  EXPECT_EQ(Read(), (Frames{{FrameType::kReleased, 0, kOffer}}));
}

}  // namespace
}  // namespace darpc::internal::harness
