#include "src/base/log.h"

#include <csignal>
#include <cstdio>
#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <shared_mutex>
#include <string>
#include <utility>

#include "src/base/fork.h"

namespace darpc {
namespace {

// Abseil's annotations cannot describe std::shared_mutex. It guards `current_sink`.
struct SinkLock {
  std::shared_mutex mutex;
};

// Null stands for the default sink. This is a pointer, so that a forked child inherits it whole and
// no destructor runs at exit, when the library's threads may still log.
constinit const LogSink* current_sink = nullptr;

// If stderr is a pipe without a reader, the line is lost and the process lives.
void WriteToStderr(const std::string& line) {
  sigset_t broken_pipe;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  sigset_t previous;
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &previous);
  if (std::fprintf(stderr, "darpc: %s\n", line.c_str()) < 0) {
    const timespec no_wait = {};
    sigtimedwait(&broken_pipe, nullptr, &no_wait);
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

std::string CurrentExceptionText() {
  try {
    throw;
  } catch (const std::exception& exception) {
    return exception.what();
  } catch (...) {
    return "not a std::exception";
  }
}

}  // namespace

void SetLogSink(LogSink sink) {
  std::unique_ptr<const LogSink> other =
      sink ? std::make_unique<LogSink>(std::move(sink)) : nullptr;
  const std::unique_lock lock(internal::PerProcess<SinkLock>().mutex);
  other.reset(std::exchange(current_sink, other.release()));
}

void internal::Log(LogLevel level, std::string_view text) {
  const std::string line = Printable(text);
  const std::shared_lock lock(PerProcess<SinkLock>().mutex);
  if (current_sink == nullptr) {
    if (level != LogLevel::kInfo) WriteToStderr(line);
    return;
  }
  try {
    (*current_sink)(level, line);
  } catch (...) {  // NOLINT(bugprone-empty-catch): there is nowhere left to report it.
  }
}

absl::Status internal::ExceptionStatus(std::string_view who) {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return OutOfMemory(who);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the next line reports it.
  }
  Log(LogLevel::kError, Cat(who, " threw an exception: ", CurrentExceptionText()));
  return absl::InternalError(Cat(who, " threw an exception; the log has its text"));
}

}  // namespace darpc
