#include "services/namenode/fs/bench.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "services/namenode/path.h"

namespace namenode {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// The calls in flight form groups, so that the server works on one while the client collects and
// refills another.
constexpr size_t kGroups = 4;
constexpr size_t kCallsInGroup = 16;

constexpr double kWarmUpShare = 0.1;
constexpr size_t kMaxSamples = size_t{1} << 24;  // Ends a long latency run at 128 MiB.

// Looks up one path over and over, and checks each reply.
class Prober {
 public:
  Prober(const Client& client, const std::string& path, Attributes expected)
      : stub_(client.channel()), options_(client.call_options()), expected_(std::move(expected)) {
    request_.set_path(path);
  }

  darpc::Future<Attributes> Start() const { return stub_.Stat(request_, options_); }

  absl::Status Finish(darpc::Future<Attributes> call) const {
    const absl::StatusOr<Attributes> reply = call.Get();
    if (!reply.ok()) return reply.status();
    if (reply->id() == expected_.id() && reply->type() == expected_.type()) return absl::OkStatus();
    return absl::AbortedError(
        absl::StrFormat("cannot measure %s: it was node %d and is now node %d; choose a path that "
                        "nobody replaces",
                        Show(request_.path()), expected_.id(), reply->id()));
  }

 private:
  NameNodeRpc::Stub stub_;
  darpc::CallOptions options_;
  StatRequest request_;
  Attributes expected_;
};

// The time of each call, in rising order. There is at least one.
absl::StatusOr<std::vector<Clock::duration>> MeasureLatency(const Prober& prober,
                                                            Seconds duration) {
  std::vector<Clock::duration> samples;
  const Clock::time_point begin = Clock::now();
  Clock::time_point end;
  do {
    const Clock::time_point start = Clock::now();
    if (absl::Status status = prober.Finish(prober.Start()); !status.ok()) return status;
    end = Clock::now();
    samples.push_back(end - start);
  } while (end - begin < duration && samples.size() < kMaxSamples);
  std::ranges::sort(samples);
  return samples;
}

struct Throughput {
  uint64_t calls = 0;
  Seconds elapsed{};
};

absl::StatusOr<Throughput> MeasureThroughput(const Prober& prober, const darpc::Channel& channel,
                                             Seconds duration) {
  std::array<std::vector<darpc::Future<Attributes>>, kGroups> groups;
  Throughput result;
  const Clock::time_point begin = Clock::now();
  for (bool refill = true, in_flight = true; in_flight;) {
    for (auto& group : groups) {
      for (darpc::Future<Attributes>& call : group) {
        if (absl::Status status = prober.Finish(std::move(call)); !status.ok()) return status;
      }
      result.calls += group.size();
      group.clear();
      const darpc::Batch batch(channel);
      while (refill && group.size() < kCallsInGroup) group.push_back(prober.Start());
    }
    result.elapsed = Clock::now() - begin;
    in_flight = std::exchange(refill, result.elapsed < duration);
  }
  return result;
}

double PercentileMicros(const std::vector<Clock::duration>& sorted, size_t percent) {
  return std::chrono::duration<double, std::micro>(sorted[sorted.size() * percent / 100]).count();
}

}  // namespace

absl::Status BenchStat(const Client& client, const std::string& path, Seconds duration) {
  absl::StatusOr<Attributes> expected = client.Stat(path);
  if (!expected.ok()) return expected.status();
  const std::optional<darpc::ConnectionInfo> connection = client.channel().connection();
  if (!connection) return absl::UnavailableError("cannot measure: the NameNode has gone away");
  const Prober prober(client, path, *std::move(expected));

  const auto warm_up = MeasureThroughput(prober, client.channel(), duration * kWarmUpShare);
  if (!warm_up.ok()) return warm_up.status();
  const auto samples = MeasureLatency(prober, duration);
  if (!samples.ok()) return samples.status();
  const auto throughput = MeasureThroughput(prober, client.channel(), duration);
  if (!throughput.ok()) return throughput.status();

  absl::PrintF("transport: %s\n", std::string(darpc::TransportName(connection->transport)));
  absl::PrintF("stat latency: p50 %.2f us, p99 %.2f us (%d calls, one at a time)\n",
               PercentileMicros(*samples, 50), PercentileMicros(*samples, 99), samples->size());
  absl::PrintF("stat rate: %.0f calls/s (%d calls, up to %d in flight)\n",
               static_cast<double>(throughput->calls) / throughput->elapsed.count(),
               throughput->calls, kGroups * kCallsInGroup);
  return absl::OkStatus();
}

}  // namespace namenode
