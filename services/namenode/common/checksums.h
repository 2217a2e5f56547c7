// The table of checksums that follows a block's data. protocol.h gives its form.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "services/namenode/common/protocol.h"

namespace namenode {

constexpr uint32_t TableBytes(uint32_t length) { return StoredBytes(length) - length; }

uint64_t Checksum(std::span<const std::byte> bytes);

// `table` has room for the TableBytes of `data`.
void FillTable(std::span<const std::byte> data, std::span<std::byte> table);

// Returns the offset in the block of the first corrupt chunk, if any. `chunks` holds whole chunks,
// and starts at the offset `start`.
std::optional<uint32_t> FindCorruptChunk(std::span<const std::byte> chunks, uint32_t start,
                                         std::span<const std::byte> table);

// Whether a block, as a datanode stores it, matches the table of checksums at its end.
bool MatchesItsTable(std::span<const std::byte> stored);

}  // namespace namenode
