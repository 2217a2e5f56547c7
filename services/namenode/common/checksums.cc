#include "services/namenode/common/checksums.h"

#ifdef NAMENODE_XXH3_DISPATCH
#include <xxh_x86dispatch.h>  // Makes XXH3_64bits use the widest vectors that the CPU has.
#else
#include <xxhash.h>
#endif

#include <algorithm>
#include <array>
#include <cstring>

namespace namenode {
namespace {

std::array<std::byte, kChecksumBytes> EntryFor(std::span<const std::byte> data, size_t at) {
  const uint64_t sum = Checksum(data.subspan(at, std::min<size_t>(kChunkBytes, data.size() - at)));
  std::array<std::byte, kChecksumBytes> entry;
  for (size_t i = 0; i < entry.size(); ++i) entry[i] = static_cast<std::byte>(sum >> (8 * i));
  return entry;
}

constexpr size_t OffsetInTable(size_t offset) { return offset / kChunkBytes * kChecksumBytes; }

}  // namespace

uint64_t Checksum(std::span<const std::byte> bytes) {
  // The dispatcher picks its function at its first call, with no lock.
  [[maybe_unused]] static const uint64_t first = [] {
    const std::array<std::byte, kChunkBytes> zeros = {};
    return XXH3_64bits(zeros.data(), zeros.size());
  }();
  return XXH3_64bits(bytes.data(), bytes.size());
}

void FillTable(std::span<const std::byte> data, std::span<std::byte> table) {
  for (size_t at = 0; at < data.size(); at += kChunkBytes) {
    std::memcpy(&table[OffsetInTable(at)], EntryFor(data, at).data(), kChecksumBytes);
  }
}

std::optional<uint32_t> FindCorruptChunk(std::span<const std::byte> chunks, uint32_t start,
                                         std::span<const std::byte> table) {
  for (uint32_t at = 0; at < chunks.size(); at += kChunkBytes) {
    const std::byte* const recorded = &table[OffsetInTable(start + at)];
    if (std::memcmp(recorded, EntryFor(chunks, at).data(), kChecksumBytes) != 0) return start + at;
  }
  return std::nullopt;
}

bool MatchesItsTable(std::span<const std::byte> stored) {
  const uint32_t length = LengthOfStored(static_cast<uint32_t>(stored.size()));
  return StoredBytes(length) == stored.size() &&
         !FindCorruptChunk(stored.first(length), 0, stored.subspan(length)).has_value();
}

}  // namespace namenode
