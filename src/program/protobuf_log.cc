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

enum class Gravity { kInfo, kTrouble, kFatal };

std::atomic<bool> protobuf_is_silenced = false;

void LogForProtobuf(Gravity gravity, const std::string& message) {
  if (gravity == Gravity::kFatal) {
    // The process would end before the queue is written.
    std::fprintf(stderr, "protobuf: %s\n", Printable(message).c_str());
  } else if (!protobuf_is_silenced) {
    Log(gravity == Gravity::kInfo ? LogLevel::kInfo : LogLevel::kWarning, "protobuf: " + message);
  }
}

#if GOOGLE_PROTOBUF_VERSION < 4022000

google::protobuf::LogHandler* earlier_protobuf_handler = nullptr;

void HandleProtobufLine(google::protobuf::LogLevel level, const char* /*file*/, int /*line*/,
                        const std::string& message) {
  if (level == google::protobuf::LOGLEVEL_FATAL) return LogForProtobuf(Gravity::kFatal, message);
  LogForProtobuf(level == google::protobuf::LOGLEVEL_INFO ? Gravity::kInfo : Gravity::kTrouble,
                 message);
}

void SetDiverted(bool diverted) {
  earlier_protobuf_handler =
      google::protobuf::SetLogHandler(diverted ? HandleProtobufLine : earlier_protobuf_handler);
}

#else

// From version 22 it logs through Abseil, as nothing else in a program does.
class AbseilSink final : public absl::LogSink {
 public:
  AbseilSink() { absl::InitializeLog(); }

  void Send(const absl::LogEntry& entry) override {
    const std::string message(entry.text_message());
    const absl::LogSeverity severity = entry.log_severity();
    if (severity == absl::LogSeverity::kFatal) return LogForProtobuf(Gravity::kFatal, message);
    LogForProtobuf(severity == absl::LogSeverity::kInfo ? Gravity::kInfo : Gravity::kTrouble,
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
