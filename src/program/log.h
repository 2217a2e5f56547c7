#pragma once

#include <string>
#include <string_view>

#include "darpc/log.h"

namespace darpc::program {

// While it lives, the library's log and `Log` go to stderr through spdlog. A thread of its own does
// the writing, so a slow reader costs the oldest lines and never stalls a server's core, and a
// reader that has gone costs only the log. A process has one at a time, which a `Program` owns.
class StderrLog {
 public:
  StderrLog(const std::string& name, LogLevel threshold);
  StderrLog(const StderrLog&) = delete;
  StderrLog& operator=(const StderrLog&) = delete;
  ~StderrLog();  // Writes what is still queued.
};

// Both need a live StderrLog, and may be called from any thread.
void Log(LogLevel level, std::string_view line);
void SetLogThreshold(LogLevel threshold);

}  // namespace darpc::program
