#pragma once

#include <string>
#include <string_view>

#include "darpc/log.h"

namespace darpc::program {

// While it lives, the library's log and `Log` go to stderr through spdlog. A background thread does
// the writing, so a slow reader of stderr loses the oldest lines and never stalls a server's core.
// If the reader exits, only the log is lost. A process has at most one StderrLog, which its
// `Program` owns.
class StderrLog {
 public:
  StderrLog(const std::string& name, LogLevel threshold);
  StderrLog(const StderrLog&) = delete;
  StderrLog& operator=(const StderrLog&) = delete;
  ~StderrLog();  // Writes what is still queued.
};

// Both functions need a live StderrLog, and may be called from any thread.
void Log(LogLevel level, std::string_view line);
void SetLogThreshold(LogLevel threshold);

}  // namespace darpc::program
