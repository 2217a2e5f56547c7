#include "bench/paced.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "bench/bulk_call.h"
#include "bench/echo_client.h"

namespace darpc::bench {
namespace {

constexpr int kAttachmentsInFlight = 2;

class Pacer {
 public:
  Pacer(const Channel& channel, const Load& load, const Pace& pace,
        std::vector<BulkCall> bulk_calls)
      : channel_(channel),
        pace_(pace),
        client_(load.size),
        echoes_(load.depth),
        bulk_calls_(std::move(bulk_calls)) {
    for (BulkCall& bulk_call : bulk_calls_) bulk_call.Send(stub_, ++attachments_sent_);
  }

  void Run(Clock::duration duration, Report& report) {
    report.Restart();
    if (!bulk_calls_.empty()) report.attachment_bytes = 0;
    start_ = Clock::now();
    sent_ = collected_ = 0;
    for (bool sending = true; sending || collected_ < sent_;) {
      const Clock::duration elapsed = Clock::now() - start_;
      sending = Planned(sent_) < duration && elapsed < 2 * duration && report.errors == 0;
      if (sending) SendDue(std::min(elapsed, duration - Clock::duration(1)));
      // `Ready` polls the channel, so checking an echo also makes progress on the attachments.
      if (collected_ < sent_) CollectReady(report);
      if (!bulk_calls_.empty() && (collected_ == sent_ || ++rounds_ % kRoundsPerPoll == 0)) {
        RenewAttachment(report);
      }
    }
    report.elapsed =
        std::max(Clock::now() - start_, report.errors == 0 ? duration : Clock::duration());
  }

 private:
  static constexpr unsigned kRoundsPerPoll = 8;

  Clock::duration Planned(uint64_t call) const {
    return std::chrono::duration_cast<Clock::duration>(
        std::chrono::duration<double>(static_cast<double>(call) / pace_.calls_per_s));
  }
  PendingEcho& PendingEchoOf(uint64_t call) { return echoes_[call % echoes_.size()]; }

  void SendDue(Clock::duration elapsed) {
    std::optional<Batch> batch;
    for (; sent_ - collected_ < echoes_.size() && Planned(sent_) <= elapsed; ++sent_) {
      if (!batch && Planned(sent_ + 1) <= elapsed) batch.emplace(channel_);
      client_.Send(stub_, sent_, PendingEchoOf(sent_));
    }
  }

  void CollectReady(Report& report) {
    for (; collected_ < sent_ && PendingEchoOf(collected_).outcome.Ready(); ++collected_) {
      client_.Collect(PendingEchoOf(collected_), report);
      report.latency.Add(Clock::now() - start_ - Planned(collected_));
    }
  }

  void RenewAttachment(Report& report) {
    BulkCall& oldest = bulk_calls_[attachments_sent_ % bulk_calls_.size()];
    if (report.errors > 0 || !oldest.Ready()) return;
    if (const absl::Status status = oldest.Collect(); !status.ok()) {
      ++report.errors;
      return report.first_error.Update(status);
    }
    *report.attachment_bytes += pace_.attachment_size;
    oldest.Send(stub_, ++attachments_sent_);
  }

  const Channel channel_;
  const EchoRpc::Stub stub_{channel_};
  const Pace pace_;
  EchoClient client_;
  std::vector<PendingEcho> echoes_;
  std::vector<BulkCall> bulk_calls_;
  Clock::time_point start_;
  uint64_t sent_ = 0;
  uint64_t collected_ = 0;
  uint64_t attachments_sent_ = 0;
  unsigned rounds_ = 0;
};

}  // namespace

absl::Status RunPaced(const Channel& channel, const Load& load, const Pace& pace, Report& report) {
  absl::StatusOr<std::vector<BulkCall>> bulk_calls = BulkCall::Make(
      pace.attachment_size > 0 ? kAttachmentsInFlight : 0, pace.attachment_size, Access::kRead);
  if (!bulk_calls.ok()) return bulk_calls.status();
  Pacer pacer(channel, load, pace, *std::move(bulk_calls));
  pacer.Run(load.warm_up(), report);
  if (report.errors == 0) pacer.Run(load.duration(), report);
  return absl::OkStatus();
}

}  // namespace darpc::bench
