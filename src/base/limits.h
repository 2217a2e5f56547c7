// Bounds that the options, the transports and the protocol all rely on.
#pragma once

#include <cstddef>

namespace darpc::internal {

// Data that two cores write is kept this far apart. Only speed depends on it.
#if defined(__x86_64__)
inline constexpr size_t kCacheLine = 64;
#else
inline constexpr size_t kCacheLine = 128;
#endif

inline constexpr int kMinSlotSize = 256;
inline constexpr int kMaxSlotSize = 65536;

// Each side starts with this many credits. With fewer, returning one credit would itself call for
// a credit to be returned, without end.
inline constexpr int kMinReceiveSlots = 3;
inline constexpr int kMaxSlots = 4096;

inline constexpr int kMaxCores = 1024;
inline constexpr int kMaxQueueDepth = 65536;
inline constexpr int kMaxPollBatch = 1024;
inline constexpr int kMaxConnectionsPerCq = 65536;
inline constexpr int kMaxGreetingSize = 1024;

// One side of a connection may have this many ranges of memory open to its peer.
inline constexpr unsigned kMaxOffers = 65536;

}  // namespace darpc::internal
