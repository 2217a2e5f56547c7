#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "darpc/namenode/client.h"
#include "services/namenode/cli/session.h"

namespace namenode::bench {

enum class Mode { kLookup, kCreate, kWrite, kRead, kRandomWrite, kRandomRead, kFlush };

// In the order of `Mode`.
inline constexpr std::array<std::string_view, 7> kModeNames = {
    "lookup", "create", "write", "read", "random-write", "random-read", "flush"};

struct Options {
  std::string subject = "/";  // A mode's name, or the path whose lookups to measure.
  double seconds = 1;
  std::optional<int> depth;  // Each mode has its default.
  std::vector<int> cores;
  uint32_t nodes = 100'000;
  uint64_t size = 64 << 20;
  uint64_t io_size = 4096;
  StorageClass storage_class = STORAGE_CLASS_ANY;
  int replicas = 0;
  std::string dir;  // If it is empty, a new directory is used.
  bool keep = false;
};

// Runs a benchmark with a client for each core, prints the results, and removes what it created.
// Returns INVALID_ARGUMENT for an option that is out of range.
absl::Status Run(const std::string& address, const ClientOptions& client, const Options& options,
                 Output output);

}  // namespace namenode::bench
