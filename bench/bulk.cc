#include "bench/bulk.h"

#include <vector>

#include "bench/carrier.h"

namespace darpc::bench {

absl::Status RunBulk(const Channel& channel, const Load& load, Access access, Report& report) {
  absl::StatusOr<std::vector<Carrier>> made = Carrier::Make(load.depth, load.size, access);
  if (!made.ok()) return made.status();
  std::vector<Carrier>& carriers = *made;
  const EchoRpc::Stub stub(channel);
  uint64_t number = 0;
  const auto run = [&](Clock::duration duration) {
    report.Restart();
    const Clock::time_point start = Clock::now();
    std::vector<Clock::time_point> sent(carriers.size(), start);
    for (Carrier& carrier : carriers) carrier.Send(stub, ++number);
    for (size_t next = 0; carriers[next].in_flight(); next = (next + 1) % carriers.size()) {
      const absl::Status status = carriers[next].Collect();
      ++(status.ok() ? report.calls : report.errors);
      report.first_error.Update(status);
      const Clock::time_point now = Clock::now();
      report.latency.Add(now - std::exchange(sent[next], now));
      report.elapsed = now - start;
      if (report.elapsed < duration && report.errors == 0) carriers[next].Send(stub, ++number);
    }
  };
  run(load.warm_up());
  if (report.errors == 0) run(load.duration());
  return absl::OkStatus();
}

}  // namespace darpc::bench
