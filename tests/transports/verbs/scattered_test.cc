// What small and scattered transfers cost the device.

#include "darpc/when.h"
#include "tests/support/simulated_network.h"
#include "tests/transports/verbs/nic_test.h"

namespace darpc::test {
namespace {

class Scattered : public NicTest {
 protected:
  static constexpr size_t kPage = 4096;
  static constexpr size_t kPages = 4096;

  // Returns every second page of `memory`, for consecutive offsets.
  static std::vector<Region::Piece> EverySecondPage(const Buffer& memory) {
    std::vector<Region::Piece> pieces;
    pieces.reserve(kPages);
    for (size_t i = 0; i < kPages; ++i)
      pieces.push_back({i * kPage, memory.Slice(2 * i * kPage, kPage)});
    return pieces;
  }

  static std::string Joined(std::span<const Region::Piece> pieces) {
    std::string bytes;
    for (const Region::Piece& piece : pieces) bytes += piece.buffer.text();
    return bytes;
  }

  static void ExpectChainsSince(const simnic::Counters& before, size_t requests) {
    const simnic::Counters after = simnic::GetCounters();
    EXPECT_LE(after.post_send_calls - before.post_send_calls, requests / 8);
    EXPECT_LE(after.send_completions - before.send_completions, requests / 8);
  }
};
DARPC_INSTANTIATE(Scattered, AlsoTrusted({SimulatedNetwork(simnic::Profile::kMlx5)}));

TEST_P(Scattered, ListOfPagesMovesInChainedRequests) {
  Start();
  const Attachment attachment = {Holding(Pattern(kPages * kPage)), Access::kReadWrite};
  Future<Note> call = stub_->Hold({}, {.attachments = {&attachment, 1}});
  HeldCall held = service_.TakeHeld();
  const Region region = held.context->attachments()[0];

  const std::vector<Region::Piece> into = EverySecondPage(Blank(2 * kPages * kPage));
  simnic::Counters before = simnic::GetCounters();
  EXPECT_TRUE(IsOk(region.ReadPieces(into).Get()));
  EXPECT_EQ(simnic::GetCounters().reads - before.reads, kPages);
  ExpectChainsSince(before, kPages);
  EXPECT_TRUE(Joined(into) == attachment.buffer.text());

  const std::vector<Region::Piece> from = EverySecondPage(Holding(Pattern(2 * kPages * kPage, 7)));
  before = simnic::GetCounters();
  EXPECT_TRUE(IsOk(region.WritePieces(from).Get()));
  EXPECT_TRUE(Joined(from) == attachment.buffer.text());
  EXPECT_EQ(simnic::GetCounters().writes - before.writes, kPages);
  ExpectChainsSince(before, kPages);
  held.Answer();
  EXPECT_TRUE(IsOk(call.Get()));
}

TEST_P(Scattered, CallWithAnAttachmentForEachPageMovesThemInChainedRequests) {
  const std::vector<Region::Piece> pages = EverySecondPage(Holding(Pattern(2 * kPages * kPage)));
  const Buffer local = Blank(kPages * kPage);
  service_.SetScript([&](Context& context, const Note&, Note&) {
    std::vector<Future<>> reads;
    for (const Region& page : context.attachments()) {
      reads.push_back(page.Read(0, local.Slice(reads.size() * kPage, kPage)));
    }
    return context.AnswerWith(WhenAll(std::move(reads)));
  });
  Start();
  std::vector<Attachment> attachments;
  attachments.reserve(kPages);
  for (const Region::Piece& page : pages) attachments.push_back({page.buffer});
  const simnic::Counters before = simnic::GetCounters();
  EXPECT_TRUE(IsOk(stub_->Script({}, {.attachments = attachments}).Get()));
  EXPECT_TRUE(Joined(pages) == local.text());
  EXPECT_LT(simnic::GetCounters().sent_bytes - before.sent_bytes, kPages * kPage / 32);
  ExpectChainsSince(before, 3 * kPages);  // A page takes a bind, a READ and an invalidation.
}

TEST_P(Scattered, SmallAttachmentTravelsWithItsRequest) {
  Start();
  for (const size_t size : {size_t{1}, kPage, 4 * kPage}) {
    EXPECT_TRUE(Pulls(*channel_, Holding(Pattern(size))));
  }
  EXPECT_EQ(simnic::GetCounters().reads + simnic::GetCounters().binds, 0);
  EXPECT_TRUE(Pulls(*channel_, Holding(Pattern(4 * kPage + 1))));
  EXPECT_EQ(simnic::GetCounters().reads, 1);
}

}  // namespace
}  // namespace darpc::test
