// Buffers, their pool, and the budget for pinning them.

#include <random>

#include <set>
#include "darpc/pinned_memory.h"
#include "src/base/buffer_pool.h"
#include "src/base/pinned_budget.h"
#include "src/base/segment.h"
#include "tests/support/bytes.h"

namespace darpc::test {
namespace {

TEST(BufferTest, MemoryIsReleasedOnceWithItsLastSliceOrLoan) {
  std::string memory = "0123456789";
  std::vector<std::string> events;
  Buffer whole = Buffer::Wrap(memory, [&] { events.emplace_back("released"); });
  Buffer loan = whole.Slice(7, 100).Lend([&] { events.emplace_back("returned"); });
  Buffer slice = whole.Slice(2, 3);
  EXPECT_EQ(loan.text(), "789");
  EXPECT_TRUE(whole.Slice(11).empty());
  whole = loan = {};
  EXPECT_EQ(slice.text(), "234");
  EXPECT_EQ(events, std::vector<std::string>{"returned"});
  slice = {};
  EXPECT_EQ(events, (std::vector<std::string>{"returned", "released"}));
}

TEST(BufferTest, ConstMemoryCannotBeWritten) {
  const std::vector<uint32_t> numbers = {1, 2};
  const Buffer buffer = Buffer::Wrap(numbers);
  EXPECT_EQ(buffer.size(), 8);
  EXPECT_FALSE(buffer.Slice(1).writable());
  EXPECT_TRUE(buffer.mutable_bytes().empty());
}

TEST(BufferTest, PoolBuffersAreAlignedNeverOverlapAndMergeAgain) {
  internal::TrimBufferPool();
  std::minstd_rand random(1);
  std::vector<std::pair<Buffer, unsigned>> held(20);
  for (unsigned round = 0; round < 500; ++round) {
    auto& [buffer, seed] = held[random() % held.size()];
    ASSERT_TRUE(buffer.text() == Pattern(buffer.size(), seed));
    buffer = Holding(Pattern(1 + random() % 40'000, seed = round));
    ASSERT_EQ(reinterpret_cast<uintptr_t>(buffer.bytes().data()) % 4096, 0);
  }
  const internal::Segment* const segment = internal::SegmentOf(held[0].first);
  held.clear();
  EXPECT_EQ(internal::SegmentOf(Must(Buffer::Allocate(2 << 20))), segment);
}

TEST(BufferTest, SmallBufferNeverPinsTheSegmentThatALargeOneLeft) {
  internal::TrimBufferPool();
  const internal::Segment* const large = internal::SegmentOf(Must(Buffer::Allocate(9 << 20)));
  EXPECT_EQ(internal::SegmentOf(Must(Buffer::Allocate(1)))->bytes().size(), 2 << 20);
  EXPECT_EQ(internal::SegmentOf(Must(Buffer::Allocate(3 << 20)))->bytes().size(), 3 << 20);
  EXPECT_EQ(internal::SegmentOf(Must(Buffer::Allocate((9 << 20) - 4096))), large);
}

TEST(BufferTest, PoolMapsAtMostAnEighthMoreThanWasAskedFor) {
  for (const size_t kib : {68, 700, 1100, 1500, 2304, 4100}) {
    internal::TrimBufferPool();
    std::vector<Buffer> buffers;
    std::set<const internal::Segment*> segments;
    size_t mapped = 0;
    while (buffers.size() < 120) {
      const internal::Segment* segment =
          internal::SegmentOf(buffers.emplace_back(Must(Buffer::Allocate(kib << 10))));
      if (segments.insert(segment).second) mapped += segment->bytes().size();
    }
    EXPECT_LE(mapped, buffers.size() * (kib << 10) / 8 * 9) << "for buffers of " << kib << " KiB";
  }
}

TEST(BufferTest, ImpossibleSizeIsRefused) {
  EXPECT_TRUE(Is(Buffer::Allocate(SIZE_MAX), Code::kResourceExhausted, "cannot map"));
  EXPECT_TRUE(Is(Buffer::Allocate(SIZE_MAX / 4), Code::kResourceExhausted, "cannot map"));
}

TEST(BudgetTest, EachPurposeKeepsItsReserveAndExtrasLeaveMostOfIt) {
  using enum internal::Purpose;
  using enum internal::Priority;
  using internal::MemoryReservation;
  const size_t budget = PinnedMemoryInUse().budget;
  SetPinnedMemoryBudget(1600);
  {
    const MemoryReservation bulk = Must(MemoryReservation::Create(kBulk, kEssential, 800));
    EXPECT_TRUE(
        Is(MemoryReservation::Create(kBulk, kEssential, 1), Code::kResourceExhausted, "ulimit -l"));
    const MemoryReservation extra = Must(MemoryReservation::Create(kReceiving, kExtra, 100));
    EXPECT_FALSE(MemoryReservation::Create(kReceiving, kExtra, 1).ok());
    const MemoryReservation receiving =
        Must(MemoryReservation::Create(kReceiving, kEssential, 300));
    EXPECT_FALSE(MemoryReservation::Create(kReceiving, kEssential, 1).ok());
    const MemoryReservation sending = Must(MemoryReservation::Create(kSending, kEssential, 400));
    EXPECT_EQ(PinnedMemoryInUse().receiving, 400);
  }
  EXPECT_TRUE(IsOk(MemoryReservation::Create(kReceiving, kEssential, 1000)));
  SetPinnedMemoryBudget(budget);
}

}  // namespace
}  // namespace darpc::test
