#include "src/program/protobuf_log.h"

#include <atomic>
#include <cstdio>
#include <string>

#include "google/protobuf/stubs/common.h"
#include "src/program/log.h"
#include "src/program/printable.h"

#if GOOGLE_PROTOBUF_VERSION < 4022000
#include "google/protobuf/stubs/logging.h"
#else
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#endif

namespace darpc::program {
namespace {

enum class Severity { kInfo, kWarning, kFatal };

std::atomic<bool> protobuf_is_silenced = false;

void LogForProtobuf(Severity level, const std::string& message) {
  if (level == Severity::kFatal) {
    // The process would end before the queue is written.
    std::fprintf(stderr, "protobuf: %s\n", Printable(message).c_str());
  } else if (!protobuf_is_silenced) {
    Log(level == Severity::kInfo ? LogLevel::kInfo : LogLevel::kWarning, "protobuf: " + message);
  }
}

#if GOOGLE_PROTOBUF_VERSION < 4022000

google::protobuf::LogHandler* earlier_protobuf_handler = nullptr;

void HandleProtobufLine(google::protobuf::LogLevel level, const char* /*file*/, int /*line*/,
                        const std::string& message) {
  if (level == google::protobuf::LOGLEVEL_FATAL) return LogForProtobuf(Severity::kFatal, message);
  LogForProtobuf(level == google::protobuf::LOGLEVEL_INFO ? Severity::kInfo : Severity::kWarning,
                 message);
}

void SetDiverted(bool diverted) {
  earlier_protobuf_handler =
      google::protobuf::SetLogHandler(diverted ? HandleProtobufLine : earlier_protobuf_handler);
}

#else

// From version 22, Protocol Buffers logs through Abseil. Nothing else in a program uses that log.
class AbseilSink final : public absl::LogSink {
 public:
  AbseilSink() { absl::InitializeLog(); }

  void Send(const absl::LogEntry& entry) override {
    const std::string message(entry.text_message());
    const absl::LogSeverity severity = entry.log_severity();
    if (severity == absl::LogSeverity::kFatal) return LogForProtobuf(Severity::kFatal, message);
    LogForProtobuf(severity == absl::LogSeverity::kInfo ? Severity::kInfo : Severity::kWarning,
                   message);
  }
};

void SetDiverted(bool diverted) {
  static AbseilSink& sink = *new AbseilSink;
  absl::SetStderrThreshold(diverted ? absl::LogSeverityAtLeast::kInfinity
                                    : absl::LogSeverityAtLeast::kError);
  diverted ? absl::AddLogSink(&sink) : absl::RemoveLogSink(&sink);
}

#endif

}  // namespace

void DivertProtobufLog() { SetDiverted(true); }
void RestoreProtobufLog() { SetDiverted(false); }
void SilenceProtobufLog() { protobuf_is_silenced = true; }

}  // namespace darpc::program
