// The ring of a shm connection, in plain memory.

#include <span>
#include <vector>

#include "gtest/gtest.h"
#include "src/transport/shm/ring.h"

namespace darpc::internal::shm {
namespace {

// A word has 15 bits for the lap. Wide slots come in even laps at first, and then in odd laps.
TEST(ShmRingTest, BytesOfAWideSlotAreNoSlotInTheNextLapWhateverItsNumber) {
  constexpr RingShape kShape = {.slot_size = 256, .slots = 4};
  std::vector<uint32_t> memory(kShape.bytes() / sizeof(uint32_t));
  RingWriter writer(reinterpret_cast<std::byte*>(memory.data()), kShape);
  RingReader reader(reinterpret_cast<std::byte*>(memory.data()), kShape);

  constexpr uint32_t kLaps = 1 << 15;
  for (uint32_t lap = 1; lap < 3 * kLaps; ++lap) {
    const int width = (lap + lap / (kLaps + 9)) % 2 == 0 ? 4 : 1;
    const std::vector<uint32_t> payload(width * kShape.slot_size / 4, ((lap + 1) << 17) | 8);
    for (int entry = 0; entry < 4; entry += width) {
      ASSERT_FALSE(reader.HasSlot()) << "lap " << lap << ", entry " << entry;
      writer.Fill(std::as_bytes(std::span(payload)));
      writer.Publish(width * kShape.slot_size, width);
      ASSERT_TRUE(reader.HasSlot());
      reader.Consume(width);
    }
  }
}

}  // namespace
}  // namespace darpc::internal::shm
