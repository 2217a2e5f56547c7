// A floor is a baseline: it measures the least that a job can cost, without darpc.
#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "bench/load_options.h"
#include "bench/report.h"

namespace darpc::bench {

struct Floor {
  enum class Kind {
    kPingPong,   // Two processes pass a counter back and forth in shared memory.
    kProtobuf,   // They echo protobuf messages through two rings, many at a time.
    kTwoCopy,    // One copies bytes into a ring, and the other out of it.
    kSockets,    // They echo bytes over TCP, and spin on their sockets.
    kCopy,       // One process copies successive pieces of a 64 MiB buffer into another.
    kFdatasync,  // It appends to a file, and syncs that.
  };

  Kind kind = Kind::kPingPong;
  std::string peer;  // The address of a `ServeSockets`. If it is empty, a child is started.
  std::string directory = ".";
};

struct Cpus {
  std::optional<int> own;
  std::optional<int> other;
};

// A floor is timed as `RunLoad` times a call.
absl::Status RunFloor(const Floor& floor, const Load& load, const Cpus& cpus, Report& report);

// Prints "listening on IPV4:PORT", and echoes for one connection after another until it is killed.
absl::Status ServeSockets(const std::string& address);

}  // namespace darpc::bench
