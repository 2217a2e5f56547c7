#include "tools/program/log.h"

#include <cstddef>
#include <cstdio>
#include <memory>

#include "google/protobuf/stubs/common.h"
#include "spdlog/async.h"
#include "spdlog/sinks/stdout_color_sinks.h"
#include "spdlog/spdlog.h"
#include "tools/program/printable.h"

#if GOOGLE_PROTOBUF_VERSION < 4022000
#include "google/protobuf/stubs/logging.h"
#endif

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

// Protocol Buffers writes to stderr on the thread that parses, and any peer can make it do so with
// a string that is not UTF-8. From version 22 it logs through Abseil, and has no handler to set.
#if GOOGLE_PROTOBUF_VERSION < 4022000

google::protobuf::LogHandler* earlier_protobuf_handler = nullptr;

void LogForProtobuf(google::protobuf::LogLevel level, const char* /*file*/, int /*line*/,
                    const std::string& message) {
  if (level == google::protobuf::LOGLEVEL_FATAL) {
    // The process would end before the queue is written.
    std::fprintf(stderr, "protobuf: %s\n", Printable(message).c_str());
    return;
  }
  Log(level == google::protobuf::LOGLEVEL_INFO ? LogLevel::kInfo : LogLevel::kWarning,
      "protobuf: " + message);
}

void DivertProtobufLog() {
  earlier_protobuf_handler = google::protobuf::SetLogHandler(LogForProtobuf);
}

void RestoreProtobufLog() { google::protobuf::SetLogHandler(earlier_protobuf_handler); }

#else

void DivertProtobufLog() {}
void RestoreProtobufLog() {}

#endif

}  // namespace

StderrLog::StderrLog(const std::string& name, LogLevel threshold) {
  spdlog::init_thread_pool(kQueuedLines, /*thread_count=*/1);
  spdlog::set_default_logger(spdlog::create_async_nb<spdlog::sinks::stderr_color_sink_mt>(name));
  SetLogThreshold(threshold);
  SetLogSink(Log);
  DivertProtobufLog();
}

StderrLog::~StderrLog() {
  RestoreProtobufLog();
  SetLogSink({});
  // The logger goes after its thread is joined. Otherwise only a reference count inside spdlog's
  // shared library would order the two, which ThreadSanitizer cannot see.
  const std::shared_ptr<spdlog::logger> logger = spdlog::default_logger();
  spdlog::shutdown();
}

void Log(LogLevel level, std::string_view line) {
  spdlog::default_logger_raw()->log(ToSpdlog(level), spdlog::string_view_t(Printable(line)));
}

void SetLogThreshold(LogLevel threshold) { spdlog::set_level(ToSpdlog(threshold)); }

}  // namespace darpc::program
