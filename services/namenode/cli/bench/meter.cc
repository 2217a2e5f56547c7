#include "services/namenode/cli/bench/meter.h"

#include <sched.h>

#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "services/namenode/cli/interruption.h"

namespace namenode::bench {

bool Meter::running() const { return !overdue_ && !shared_.failed && !Interrupted(); }

void Meter::Record(Clock::time_point start, uint64_t calls, uint64_t bytes) {
  constexpr size_t kSamplesPerFlush = 1024;
  const Clock::time_point now = Clock::now();
  overdue_ = now >= end_;
  calls_ += calls;
  bytes_ += bytes;
  samples_.push_back(now - start);
  if (samples_.size() == kSamplesPerFlush) Flush();
}

bool Meter::Check(const absl::Status& status) {
  if (status.ok()) return true;
  const MutexLock lock(shared_.mutex);
  ++shared_.measured.errors;
  shared_.measured.first_error.Update(status);
  shared_.failed = true;
  return false;
}

void Meter::Flush() {
  const MutexLock lock(shared_.mutex);
  shared_.measured.calls += std::exchange(calls_, 0);
  shared_.measured.bytes += std::exchange(bytes_, 0);
  for (const Clock::duration sample : samples_) shared_.measured.latency->Add(sample);
  samples_.clear();
}

Measurement Measure(const Workload& workload, const std::vector<Client>& clients,
                    const std::vector<int>& cpus, Seconds duration) {
  Meter::Shared shared;
  const Clock::time_point start = Clock::now();
  std::vector<std::jthread> threads;
  threads.reserve(clients.size());
  for (size_t i = 0; i < clients.size(); ++i) {
    threads.emplace_back([&, i] {
      Meter meter(shared, start + std::chrono::duration_cast<Clock::duration>(duration));
      if (cpus.empty() || meter.Check(PinTo({cpus[i]}))) workload(clients[i], meter);
    });
  }
  threads.clear();
  const MutexLock lock(shared.mutex);
  shared.measured.elapsed = Clock::now() - start;
  return std::move(shared.measured);
}

absl::Status PinTo(const std::vector<int>& cpus) {
  cpu_set_t wanted = {};
  for (const int cpu : cpus) CPU_SET(cpu, &wanted);
  cpu_set_t given = {};
  if (sched_setaffinity(0, sizeof wanted, &wanted) == 0 &&
      sched_getaffinity(0, sizeof given, &given) == 0 &&
      std::cmp_equal(CPU_COUNT(&given), cpus.size())) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("--cores: this process may not use all of the CPUs ", absl::StrJoin(cpus, ",")));
}

}  // namespace namenode::bench
