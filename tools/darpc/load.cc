#include "tools/darpc/load.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <limits>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "darpc/batch.h"
#include "darpc/completion_stream.h"
#include "src/program/log.h"
#include "tools/darpc/interruption.h"
#include "tools/darpc/load_report.h"
#include "tools/darpc/output.h"
#include "tools/darpc/workload.h"

namespace darpc::command {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int kDepthAtFixedRate = 1024;
constexpr double kDefaultSeconds = 10;
constexpr auto kProgressInterval = std::chrono::seconds(1);

// A sleeping thread wakes late, which would count as latency. So the thread spins once a planned
// start is this close.
constexpr auto kSpinBeforeStart = std::chrono::microseconds(200);

absl::Status CheckSettings(const LoadSettings& settings) {
  const auto within = [](const auto& value, double least, double most) {
    return !value || (static_cast<double>(*value) >= least && static_cast<double>(*value) <= most);
  };
  const char* const problem =
      !within(settings.depth, 1, 65536)       ? "--depth must be from 1 to 65536"
      : !within(settings.rate, 0.001, 1e9)    ? "--rate must be from 0.001 to 1e9"
      : !within(settings.seconds, 0.001, 1e7) ? "--seconds must be from 0.001 to 1e7"
      : !within(settings.calls, 1, 1e18)      ? "--calls must be from 1 to 1e18"
                                              : nullptr;
  return problem == nullptr ? absl::OkStatus() : absl::InvalidArgumentError(problem);
}

// Decides when calls may start. It counts overdue calls instead of queueing them.
class Schedule {
 public:
  Schedule(const LoadSettings& settings, Clock::time_point start)
      : start_(start),
        rate_(settings.rate),
        total_(settings.calls.value_or(std::numeric_limits<int64_t>::max())) {
    if (settings.calls && !settings.seconds) return;
    const double seconds = settings.seconds.value_or(kDefaultSeconds);
    end_ = After(seconds);
    if (rate_) total_ = std::min(total_, CallsWithin(seconds));
  }

  bool exhausted() const { return started_ >= total_; }
  Clock::time_point end() const { return end_; }

  // Returns the planned start of the next call, from which its latency counts. It is unset without
  // a rate.
  std::optional<Clock::time_point> planned() const {
    if (!rate_) return std::nullopt;
    return After(static_cast<double>(started_) / *rate_);
  }

  // Returns the time that the started calls take up at the planned rate, up to one interval after
  // the last start. It is zero without a rate.
  Clock::duration planned_span() const { return planned().value_or(start_) - start_; }

  void Advance() { ++started_; }

  // Lets no more calls start. Returns how many were overdue.
  int64_t Close(Clock::time_point now) {
    const int64_t due = rate_ ? std::min(total_, CallsWithin(Seconds(now - start_).count())) : 0;
    total_ = started_;
    return std::max<int64_t>(due - started_, 0);
  }

 private:
  Clock::time_point After(double seconds) const {
    return start_ + std::chrono::duration_cast<Clock::duration>(Seconds(seconds));
  }

  // Rounding must not make 0.07 s at 100 a second into 8 calls.
  int64_t CallsWithin(double seconds) const {
    return static_cast<int64_t>(std::ceil(seconds * *rate_ - 1e-9));
  }

  const Clock::time_point start_;
  const std::optional<double> rate_;
  Clock::time_point end_ = Clock::time_point::max();
  int64_t total_;
  int64_t started_ = 0;
};

// Makes the calls of one run, on the calling thread.
class LoadGenerator {
 public:
  LoadGenerator(const Channel& channel, Workload& workload, const LoadSettings& settings,
                LoadReport& report)
      : channel_(channel), workload_(workload), report_(report), schedule_(settings, start_) {}

  void Run() {
    while (!Interrupted() && (in_flight_ > 0 || !schedule_.exhausted())) {
      const Clock::time_point now = Clock::now();
      StartDueCalls(now);
      if (now >= schedule_.end()) report_.unsent += schedule_.Close(now);
      if (now - last_progress_ >= kProgressInterval) ShowProgress(now);
      if (in_flight_ > 0 || !schedule_.exhausted()) TakeOutcomes(WaitTimeout(now));
    }
    const Clock::time_point now = Clock::now();
    report_.interrupted = Interrupted();
    report_.elapsed =
        report_.interrupted ? now - start_ : std::max(now - start_, schedule_.planned_span());
    report_.unfinished = in_flight_;
    if (in_flight_ == report_.depth) report_.unsent += schedule_.Close(now);
  }

 private:
  bool HasRoom() const { return in_flight_ < report_.depth && !schedule_.exhausted(); }

  void StartDueCalls(Clock::time_point now) {
    const auto due = [&] { return HasRoom() && schedule_.planned().value_or(now) <= now; };
    if (!due()) return;
    const Batch batch(channel_);
    do {
      calls_.Add(workload_.Start(), schedule_.planned().value_or(now));
      schedule_.Advance();
      ++in_flight_;
    } while (due());
  }

  // How long to wait for an outcome before there is something else to do.
  absl::Duration WaitTimeout(Clock::time_point now) const {
    if (!HasRoom()) return kInterruptionCheck;
    const Clock::duration idle = schedule_.planned().value_or(now) - now - kSpinBeforeStart;
    return std::clamp(absl::FromChrono(idle), absl::ZeroDuration(), kInterruptionCheck);
  }

  void TakeOutcomes(absl::Duration timeout) {
    for (auto done = calls_.Take(timeout); done.has_value(); done = calls_.Poll()) {
      report_.Add(done->Get(), Clock::now() - done->tag);
      if (--in_flight_ == 0) return;
    }
  }

  void ShowProgress(Clock::time_point now) {
    const auto recent = static_cast<double>(report_.calls - calls_at_progress_);
    absl::FPrintF(stderr, "%4.0f s: %d calls, %s calls/s, %d failed, %d in flight\n",
                  Seconds(now - start_).count(), report_.calls,
                  FormatNumber(recent / Seconds(now - last_progress_).count()), report_.errors,
                  in_flight_);
    last_progress_ = now;
    calls_at_progress_ = report_.calls;
  }

  const Channel channel_;
  Workload& workload_;
  LoadReport& report_;
  const Clock::time_point start_ = Clock::now();
  Schedule schedule_;

  CompletionStream<Clock::time_point> calls_;
  int in_flight_ = 0;

  Clock::time_point last_progress_ = start_;
  uint64_t calls_at_progress_ = 0;
};

void WarnIfCapped(int depth, const pb::MethodDescriptor& method, const ConnectionInfo& connection) {
  const bool streams = method.client_streaming() || method.server_streaming();
  if (streams || depth <= connection.queue_depth) return;  // A stream takes no place in the queue.
  program::Log(LogLevel::kWarning,
               absl::StrCat("--depth ", depth, " is above the server's queue depth of ",
                            connection.queue_depth,
                            ", so the other calls wait here, which counts as latency; lower it, or "
                            "raise ServerOptions::queue_depth"));
}

absl::Status PrintReport(const LoadReport& report, bool json) {
  absl::Status printed = Print(json ? ToJson(report) : ToText(report));
  if (!printed.ok() || report.errors == 0) return printed;
  return absl::UnknownError(absl::StrCat(report.errors, " of ", report.calls,
                                         " calls failed, the first with ",
                                         Failure(report.first_error).message()));
}

}  // namespace

absl::Status Load(Target target, const Invocation& invocation, const LoadSettings& settings) {
  if (absl::Status valid = CheckSettings(settings); !valid.ok()) return valid;
  const int depth = settings.depth.value_or(settings.rate ? kDepthAtFixedRate : 1);
  const absl::Duration timeout = std::exchange(target.timeout, {}).value_or(kDefaultTimeout);

  const absl::StatusOr<std::unique_ptr<Input>> input = Input::Open(invocation.json);
  if (!input.ok()) return input.status();
  target.channel.queue_depth = target.channel.max_queued_calls = depth;
  const absl::StatusOr<Session> session = Session::Open(std::move(target));
  if (!session.ok()) return session.status();
  const absl::StatusOr<Schema> schema = Schema::Fetch(*session);
  if (!schema.ok()) return schema.status();
  const absl::StatusOr<const pb::MethodDescriptor*> method = schema->FindMethod(invocation.method);
  if (!method.ok()) return method.status();
  Requests requests(**input, **method, *schema);
  const absl::StatusOr<Attachments> attachments = Attachments::Open(invocation.attachments);
  if (!attachments.ok()) return attachments.status();
  CallOptions options = session->Options(timeout);
  options.attachments = attachments->list();
  absl::StatusOr<Workload> workload = Workload::Create(*session, **method, requests, options);
  if (!workload.ok()) return workload.status();

  const std::optional<ConnectionInfo> connection = session->channel().connection();
  if (settings.depth && connection) WarnIfCapped(depth, **method, *connection);
  LoadReport report;
  report.method = PathOf(**method);
  report.transport = connection ? TransportName(connection->transport) : "none";
  report.depth = depth;
  report.rate = settings.rate;
  CatchInterruption();
  LoadGenerator(session->channel(), *workload, settings, report).Run();
  const absl::Status status = PrintReport(report, settings.json);
  return status.ok() && !report.interrupted ? attachments->Save() : status;
}

}  // namespace darpc::command
