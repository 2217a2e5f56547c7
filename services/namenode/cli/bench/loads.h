// What each mode does while it is timed. Each load checks its replies.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "services/namenode/cli/bench/bench.h"
#include "services/namenode/cli/bench/lookup_tree.h"
#include "services/namenode/cli/bench/meter.h"

namespace namenode::bench {

// What a sequential writer hands over at a time, and a reader has on its way for each of `depth`.
inline constexpr uint64_t kSequentialBytes = 1 << 20;

// Stats random nodes of the tree, with up to `depth` calls in flight.
Load Lookups(LookupTree tree, int depth);

// The others work in `directory`, which is theirs alone. Those that read write their file first.

Load Creates(const std::string& directory, int depth);
Load Writes(const std::string& directory, int depth, const Options& options);
Load RandomWrites(const std::string& directory, int depth, const Options& options);
absl::StatusOr<Load> Reads(const Client& writer, const std::string& directory, int depth,
                           const Options& options);
absl::StatusOr<Load> RandomReads(const Client& writer, const std::string& directory, int depth,
                                 const Options& options);

}  // namespace namenode::bench
