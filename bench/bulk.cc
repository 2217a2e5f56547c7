#include "bench/bulk.h"

#include <vector>

#include "bench/bulk_call.h"

namespace darpc::bench {

absl::Status RunBulk(const Channel& channel, const Load& load, Access access, Report& report) {
  absl::StatusOr<std::vector<BulkCall>> made = BulkCall::Make(load.depth, load.size, access);
  if (!made.ok()) return made.status();
  std::vector<BulkCall>& bulk_calls = *made;
  const EchoRpc::Stub stub(channel);
  uint64_t number = 0;
  const auto run = [&](Clock::duration duration) {
    report.Restart();
    const Clock::time_point start = Clock::now();
    std::vector<Clock::time_point> sent(bulk_calls.size(), start);
    for (BulkCall& bulk_call : bulk_calls) bulk_call.Send(stub, ++number);
    for (size_t next = 0; bulk_calls[next].in_flight(); next = (next + 1) % bulk_calls.size()) {
      const absl::Status status = bulk_calls[next].Collect();
      ++(status.ok() ? report.calls : report.errors);
      report.first_error.Update(status);
      const Clock::time_point now = Clock::now();
      report.latency.Add(now - std::exchange(sent[next], now));
      report.elapsed = now - start;
      if (report.elapsed < duration && report.errors == 0) bulk_calls[next].Send(stub, ++number);
    }
  };
  run(load.warm_up());
  if (report.errors == 0) run(load.duration());
  return absl::OkStatus();
}

}  // namespace darpc::bench
