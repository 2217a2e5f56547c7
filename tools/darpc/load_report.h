#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "src/program/histogram.h"

namespace darpc::command {

// What `darpc load` has measured.
struct LoadReport {
  std::string method;
  std::string transport;
  int depth = 0;
  std::optional<double> rate;

  uint64_t calls = 0;  // That have completed, well or badly.
  uint64_t errors = 0;
  std::map<absl::StatusCode, uint64_t> codes;
  absl::Status first_error;
  program::Histogram latency;  // Of all `calls`, so that timeouts show.
  std::chrono::nanoseconds elapsed = {};

  bool interrupted = false;
  uint64_t unfinished = 0;  // In flight at the interruption.
  uint64_t unsent = 0;      // Due at a fixed rate, but still waiting for a place at the end.

  void Add(const absl::Status& outcome, std::chrono::nanoseconds took);
};

std::string ToText(const LoadReport& report);
std::string ToJson(const LoadReport& report);

}  // namespace darpc::command
