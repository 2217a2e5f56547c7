#include "bench/slow_calls.h"

#include <cstdint>

namespace darpc::bench {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr milliseconds kTimeout(100);

// The queues need some timeouts to reach their steady state.
constexpr milliseconds kWarmUp(800);

// A generator that has fallen behind still has to look at the replies.
constexpr int kMostCallsPerPoll = 64;

constexpr int kHeavyDepth = 256;
constexpr microseconds kHeavyWork(1000);
constexpr microseconds kLightPause(700);

void CountError(const absl::Status& status, Report& report) {
  ++report.errors;
  report.first_error.Update(status);
}

}  // namespace

void RunOverload(WorkClients& clients, const Overload& overload, const Load& load, Report& report) {
  const microseconds work(overload.work_us);
  const bool closed_loop = overload.percent == 0;
  const Clock::duration gap =
      closed_loop ? Clock::duration() : Clock::duration(work) * 100 / overload.percent;
  const Clock::time_point begin = Clock::now() + kWarmUp;
  const Clock::time_point end = begin + load.duration();
  uint64_t offered = 0;
  int64_t in_flight = 0;
  int client = 0;
  for (Clock::time_point next = Clock::now(), now = next; now < end || in_flight > 0;
       now = Clock::now()) {
    for (int i = 0; i < kMostCallsPerPoll && next <= now && now < end; ++i, next += gap) {
      if (closed_loop && in_flight == kHeavyDepth) break;
      clients.Start({client, work, closed_loop ? std::nullopt : std::optional(kTimeout)});
      client = (client + 1) % overload.clients;
      ++in_flight;
      offered += now >= begin ? 1 : 0;
    }
    clients.Poll([&](const WorkClients::Call& call, const absl::Status& status) {
      --in_flight;
      if (absl::IsDeadlineExceeded(status) || absl::IsResourceExhausted(status)) return;
      if (!status.ok()) return CountError(status, report);
      const Clock::time_point done = Clock::now();
      if (done < begin || done >= end || (!closed_loop && done - call.started > kTimeout)) return;
      ++report.calls;
      report.latency.Add(done - call.started);
    });
  }
  report.elapsed = end - begin;
  const double capacity = std::chrono::duration<double>(report.elapsed) / work;
  report.shares = {static_cast<double>(offered) / capacity,
                   static_cast<double>(report.calls) / capacity};
}

void RunFairness(WorkClients& clients, const Load& load, Report& report) {
  int64_t in_flight = 0;
  const auto start = [&](int client, microseconds work) {
    clients.Start({client, work});
    ++in_flight;
  };
  for (int i = 0; i < kHeavyClients * kHeavyDepth; ++i) start(i % kHeavyClients, kHeavyWork);

  const Clock::time_point begin = Clock::now();
  const Clock::time_point end = begin + load.duration();
  for (Clock::time_point next_light = begin; in_flight > 0;) {
    if (const Clock::time_point now = Clock::now(); next_light <= now && now < end) {
      start(kHeavyClients, microseconds(0));
      next_light = Clock::time_point::max();
    }
    clients.Poll([&](const WorkClients::Call& call, const absl::Status& status) {
      --in_flight;
      if (!status.ok()) return CountError(status, report);
      ++report.calls;
      const Clock::time_point now = Clock::now();
      if (call.client == kHeavyClients) {
        report.latency.Add(now - call.started);
        next_light = now + kLightPause;
      } else if (now < end) {
        start(call.client, kHeavyWork);
      }
    });
  }
  report.elapsed = Clock::now() - begin;
}

}  // namespace darpc::bench
