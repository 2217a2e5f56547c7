#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <utility>

#include "darpc/darpc.h"
#include "darpc/namenode/namenode.pb.h"

namespace namenode {

// Logs totals of the deletions that no user asked for, in at most one line for each cause in ten
// seconds. The Membership owns it, and calls it only on its thread.
class DeletionLog {
 public:
  explicit DeletionLog(darpc::LogSink log) : log_(std::move(log)) {}

  void Add(FreeCause cause, uint32_t stored_bytes);

  // Logs what has been added, unless the last lines are too recent.
  void FlushIfDue();
  void Flush();

 private:
  const darpc::LogSink log_;
  std::map<FreeCause, Amount> totals_;
  std::chrono::steady_clock::time_point quiet_until_;
};

}  // namespace namenode
