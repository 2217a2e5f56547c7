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

  uint64_t calls = 0;  // Completed calls, including those that failed.
  uint64_t errors = 0;
  std::map<absl::StatusCode, uint64_t> codes;
  absl::Status first_error;
  program::Histogram latency;  // Includes failed calls, so that timeouts show.
  std::chrono::nanoseconds elapsed = {};

  bool interrupted = false;
  uint64_t unfinished = 0;  // Calls in flight at the interruption.
  uint64_t unsent = 0;      // Calls that were due at the end, but held back by the depth.

  void Add(const absl::Status& outcome, std::chrono::nanoseconds took);
};

std::string ToText(const LoadReport& report);
std::string ToJson(const LoadReport& report);

}  // namespace darpc::command
