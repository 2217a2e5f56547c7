#include "src/base/log.h"

#include <cstdio>
#include <mutex>
#include <shared_mutex>

namespace darpc {
namespace {

struct Sink {
  std::shared_mutex mutex;
  LogSink write;
};

// Never destroyed: the library's threads may log while the process exits.
Sink& TheSink() {
  static Sink& sink = *new Sink;
  return sink;
}

}  // namespace

void SetLogSink(LogSink sink) {
  const std::unique_lock lock(TheSink().mutex);
  TheSink().write.swap(sink);
}

void internal::Log(LogLevel level, std::string_view text) {
  const std::string line = Printable(text);
  const std::shared_lock lock(TheSink().mutex);
  if (!TheSink().write) {
    if (level != LogLevel::kInfo) std::fprintf(stderr, "darpc: %s\n", line.c_str());
    return;
  }
  try {
    TheSink().write(level, line);
  } catch (...) {  // NOLINT(bugprone-empty-catch): there is nowhere left to report it.
  }
}

}  // namespace darpc
