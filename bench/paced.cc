#include "bench/paced.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "bench/carrier.h"
#include "bench/lane.h"

namespace darpc::bench {
namespace {

constexpr int kAttachmentsInFlight = 2;

class Pacer {
 public:
  Pacer(const Channel& channel, const Load& load, const Pace& pace, std::vector<Carrier> carriers)
      : channel_(channel),
        pace_(pace),
        echoer_(load.size),
        lanes_(load.depth),
        carriers_(std::move(carriers)) {
    for (Carrier& carrier : carriers_) carrier.Send(stub_, ++attachments_sent_);
  }

  void Run(Clock::duration duration, Report& report) {
    report.Restart();
    if (!carriers_.empty()) report.bytes_beside = 0;
    start_ = Clock::now();
    sent_ = collected_ = 0;
    for (bool sending = true; sending || collected_ < sent_;) {
      const Clock::duration elapsed = Clock::now() - start_;
      sending = Planned(sent_) < duration && elapsed < 2 * duration && report.errors == 0;
      if (sending) SendDue(std::min(elapsed, duration - Clock::duration(1)));
      // Each look at a future that is not ready polls, so an echo in flight serves for both.
      if (collected_ < sent_) CollectReady(report);
      if (!carriers_.empty() && (collected_ == sent_ || ++rounds_ % kRoundsPerLook == 0)) {
        RenewAttachment(report);
      }
    }
    report.elapsed =
        std::max(Clock::now() - start_, report.errors == 0 ? duration : Clock::duration());
  }

 private:
  static constexpr unsigned kRoundsPerLook = 8;

  Clock::duration Planned(uint64_t call) const {
    return std::chrono::duration_cast<Clock::duration>(
        std::chrono::duration<double>(static_cast<double>(call) / pace_.calls_per_s));
  }
  Lane& LaneOf(uint64_t call) { return lanes_[call % lanes_.size()]; }

  void SendDue(Clock::duration elapsed) {
    std::optional<Batch> batch;
    for (; sent_ - collected_ < lanes_.size() && Planned(sent_) <= elapsed; ++sent_) {
      if (!batch && Planned(sent_ + 1) <= elapsed) batch.emplace(channel_);
      echoer_.Send(stub_, sent_, LaneOf(sent_));
    }
  }

  void CollectReady(Report& report) {
    for (; collected_ < sent_ && LaneOf(collected_).outcome.Ready(); ++collected_) {
      echoer_.Collect(LaneOf(collected_), report);
      report.latency.Add(Clock::now() - start_ - Planned(collected_));
    }
  }

  void RenewAttachment(Report& report) {
    Carrier& oldest = carriers_[attachments_sent_ % carriers_.size()];
    if (report.errors > 0 || !oldest.Ready()) return;
    if (const absl::Status status = oldest.Collect(); !status.ok()) {
      ++report.errors;
      return report.first_error.Update(status);
    }
    *report.bytes_beside += pace_.attachment_size;
    oldest.Send(stub_, ++attachments_sent_);
  }

  const Channel channel_;
  const EchoRpc::Stub stub_{channel_};
  const Pace pace_;
  Echoer echoer_;
  std::vector<Lane> lanes_;
  std::vector<Carrier> carriers_;
  Clock::time_point start_;
  uint64_t sent_ = 0;
  uint64_t collected_ = 0;
  uint64_t attachments_sent_ = 0;
  unsigned rounds_ = 0;
};

}  // namespace

absl::Status RunPaced(const Channel& channel, const Load& load, const Pace& pace, Report& report) {
  absl::StatusOr<std::vector<Carrier>> carriers = Carrier::Make(
      pace.attachment_size > 0 ? kAttachmentsInFlight : 0, pace.attachment_size, Access::kRead);
  if (!carriers.ok()) return carriers.status();
  Pacer pacer(channel, load, pace, *std::move(carriers));
  pacer.Run(load.warm_up(), report);
  if (report.errors == 0) pacer.Run(load.duration(), report);
  return absl::OkStatus();
}

}  // namespace darpc::bench
