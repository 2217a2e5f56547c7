// The types and limits that a NameNode, its datanodes and its clients share beyond the .proto
// files.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace namenode {

enum class NamespaceId : uint64_t { kNone };
enum class DatanodeId : uint64_t { kNone };
enum class BlockId : uint64_t { kNone };
enum class Epoch : uint64_t { kNone };
enum class RunId : uint64_t { kNone };

// A point in the history of a namespace: one commit of one run of its NameNode.
struct Position {
  bool operator==(const Position&) const = default;

  RunId run = RunId::kNone;
  uint64_t commit = 0;
};

// Converts an id to the integer that messages carry.
template <typename Id>
constexpr uint64_t Raw(Id id) {
  return static_cast<uint64_t>(id);
}

inline constexpr std::string_view kDefaultAddress = "127.0.0.1:9060";

// An Open that gives UNAVAILABLE with this payload has changed nothing.
inline constexpr char kNoRoomYet[] = "type.googleapis.com/namenode.NoRoomYet";

inline constexpr size_t kMaxNameBytes = 255;
inline constexpr size_t kMaxPathBytes = 4096;
inline constexpr size_t kMaxHostBytes = 255;

inline constexpr size_t kDefaultPageBytes = 4000;
inline constexpr size_t kMaxPageBytes = 16000;
inline constexpr int kMaxBlocksLocated = 1024;
inline constexpr int kMaxBlocksListed = 4096;

inline constexpr uint32_t kMaxBlockLength = 4 << 20;
inline constexpr size_t kMaxBlocksPerCommit = 1 << 18;
inline constexpr int kMaxReplicas = 16;

// The `LinkOptions::bulk_slot_size` between clients and datanodes.
inline constexpr int kBulkSlotSize = 16 << 10;
inline constexpr size_t kMaxLeasesPerClient = 16384;

// A datanode stores a block's data followed by its checksum table: the XXH3-64 of each chunk of the
// data, as 8 little-endian bytes. The NameNode keeps the XXH3-64 of the table. So a reader can
// verify any part of a block without trusting the datanode.
inline constexpr uint32_t kChunkBytes = 4096;
inline constexpr uint32_t kChecksumBytes = 8;

constexpr uint32_t StoredBytes(uint32_t length) {
  return length + (length + kChunkBytes - 1) / kChunkBytes * kChecksumBytes;
}

// Undoes `StoredBytes`.
constexpr uint32_t LengthOfStored(uint32_t stored_bytes) {
  constexpr uint32_t kStoredChunk = kChunkBytes + kChecksumBytes;
  const uint32_t chunks = stored_bytes / kStoredChunk + (stored_bytes % kStoredChunk > 0 ? 1 : 0);
  return stored_bytes - std::min(stored_bytes, chunks * kChecksumBytes);
}

// Returns how much of a datanode's capacity a block of `stored_bytes` uses.
constexpr uint64_t Footprint(uint32_t stored_bytes) {
  constexpr uint64_t kPage = 4096;
  return (stored_bytes + kPage - 1) / kPage * kPage;
}

}  // namespace namenode
