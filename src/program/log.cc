#include "src/program/log.h"

#include <csignal>
#include <cstddef>
#include <memory>

#include "spdlog/async.h"
#include "spdlog/sinks/stdout_color_sinks.h"
#include "spdlog/spdlog.h"
#include "src/program/printable.h"
#include "src/program/protobuf_log.h"

namespace darpc::program {
namespace {

constexpr size_t kQueuedLines = 4096;

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  switch (level) {
    case LogLevel::kInfo:
      return spdlog::level::info;
    case LogLevel::kWarning:
      return spdlog::level::warn;
    case LogLevel::kError:
      break;
  }
  return spdlog::level::err;
}

// The signal goes to the thread that wrote, so the process lives on if the log's reader has gone.
void BlockSigpipe() {
  sigset_t signals = {};
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

StderrLog::StderrLog(const std::string& name, LogLevel threshold) {
  spdlog::init_thread_pool(kQueuedLines, /*thread_count=*/1, /*on_thread_start=*/BlockSigpipe);
  spdlog::set_default_logger(spdlog::create_async_nb<spdlog::sinks::stderr_color_sink_mt>(name));
  SetLogThreshold(threshold);
  SetLogSink(Log);
  DivertProtobufLog();
}

StderrLog::~StderrLog() {
  RestoreProtobufLog();
  SetLogSink({});
  // The logger must be destroyed after its thread is joined. Otherwise only a reference count
  // inside spdlog's shared library would order those events, and ThreadSanitizer cannot see that
  // count.
  const std::shared_ptr<spdlog::logger> logger = spdlog::default_logger();
  spdlog::shutdown();
}

void Log(LogLevel level, std::string_view line) {
  spdlog::default_logger_raw()->log(ToSpdlog(level), spdlog::string_view_t(Printable(line)));
}

void SetLogThreshold(LogLevel threshold) { spdlog::set_level(ToSpdlog(threshold)); }

}  // namespace darpc::program
