// Records the cache lines that a thread writes. Every build sees a mutex being locked. A build with
// ThreadSanitizer also sees stores and atomic updates, because the compiler reports each of them.
#pragma once

#include <cstdint>
#include <set>

namespace darpc::test {

using CacheLines = std::set<uintptr_t>;

extern const bool kRecordsEveryWrite;

// Adds this thread's later writes to `lines`, apart from those of the simulated NIC. Null stops it.
void RecordWrites(CacheLines* lines);

// glibc gives each thread an arena, but the sanitizer puts different threads' blocks side by side.
// After this call, no other thread's block shares a cache line with a block of this thread.
void UseOwnArena();

}  // namespace darpc::test
