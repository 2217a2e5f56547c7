// Times a workload on one or more threads.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "darpc/namenode/client.h"
#include "services/namenode/common/mutex.h"
#include "src/program/histogram.h"

namespace namenode::bench {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

struct Measurement {
  uint64_t calls = 0;
  uint64_t bytes = 0;
  uint64_t errors = 0;
  absl::Status first_error;
  Seconds elapsed{};
  std::unique_ptr<darpc::program::Histogram> latency =
      std::make_unique<darpc::program::Histogram>();
};

// Records one thread's calls, and adds them to the shared Measurement. Only that thread uses it.
class Meter {
 public:
  struct Shared {
    Mutex mutex;
    Measurement measured ABSL_GUARDED_BY(mutex);
    std::atomic<bool> failed = false;
  };

  Meter(Shared& shared, Clock::time_point end) : shared_(shared), end_(end) {}
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter() { Flush(); }

  // Whether to start more work. It is true before the first call ends, and false after any error.
  bool running() const;

  // Counts calls that began together at `start`, and have now all succeeded.
  void Record(Clock::time_point start, uint64_t calls, uint64_t bytes);

  // Counts `status` if it is an error, and returns whether it is OK.
  bool Check(const absl::Status& status);

 private:
  void Flush();

  Shared& shared_;
  const Clock::time_point end_;
  bool overdue_ = false;
  uint64_t calls_ = 0;
  uint64_t bytes_ = 0;
  std::vector<Clock::duration> samples_;
};

// A workload runs while the meter is running, and then finishes the calls that it began.
using Workload = std::function<void(const Client& client, Meter& meter)>;

// Runs `workload` on a thread for each client, pinned to the CPU at the same index if there are
// any.
Measurement Measure(const Workload& workload, const std::vector<Client>& clients,
                    const std::vector<int>& cpus, Seconds duration);

// Keeps the calling thread, and those that it starts, to these CPUs.
absl::Status PinTo(const std::vector<int>& cpus);

}  // namespace namenode::bench
