#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "src/program/histogram.h"

namespace darpc::bench {

using Clock = std::chrono::steady_clock;

// What one run measured, after its warm-up.
struct Report {
  std::string transport;
  int size = 0;
  int depth = 1;
  uint64_t calls = 0;  // Calls that completed with the right reply.
  uint64_t errors = 0;
  absl::Status first_error;
  Clock::duration elapsed = {};
  program::Histogram latency;
  std::optional<uint64_t> attachment_bytes;  // Bytes of attachments moved during the run.

  // Under overload, the calls that were offered and that succeeded, as shares of the capacity.
  struct Shares {
    double offered;
    double goodput;
  };
  std::optional<Shares> shares;

  // Forgets the warm-up.
  void Restart() {
    calls = 0;
    latency = {};
  }
};

std::string ToText(const Report& report);
std::string ToJson(const Report& report);

}  // namespace darpc::bench
