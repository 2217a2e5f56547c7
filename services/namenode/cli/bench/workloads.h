// The workload that each mode times. Every workload checks its replies.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "services/namenode/cli/bench/bench.h"
#include "services/namenode/cli/bench/lookup_tree.h"
#include "services/namenode/cli/bench/meter.h"

namespace namenode::bench {

// The size of one sequential write. A sequential reader keeps `depth` times this in flight.
inline constexpr uint64_t kSequentialBytes = 1 << 20;

// Stats random nodes of the tree, with up to `depth` calls in flight.
Workload Lookups(LookupTree tree, int depth);

// These have `directory` to themselves. The read workloads write their file first.

Workload Creates(const std::string& directory, int depth);
Workload Writes(const std::string& directory, int depth, const Options& options);
Workload RandomWrites(const std::string& directory, int depth, const Options& options);
absl::StatusOr<Workload> Reads(const Client& writer, const std::string& directory, int depth,
                               const Options& options);
absl::StatusOr<Workload> RandomReads(const Client& writer, const std::string& directory, int depth,
                                     const Options& options);

// Appends records to a file in `directory`, and flushes each. It reuses the file of an earlier run.
absl::StatusOr<Workload> Flushes(Workspace& workspace, const std::string& directory,
                                 const Options& options);

}  // namespace namenode::bench
