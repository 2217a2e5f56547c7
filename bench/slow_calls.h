// The loads of calls whose handlers take time. They drive darpc and gRPC alike.
#pragma once

#include <chrono>
#include <optional>

#include "absl/functional/function_ref.h"
#include "bench/load_options.h"

namespace darpc::bench {

// This is what the handler of Work does.
inline void SpinFor(std::chrono::microseconds time) {
  for (const Clock::time_point end = Clock::now() + time; Clock::now() < end;) {
  }
}

// Several clients of one server, each with its own connection, that one thread drives.
class WorkClients {
 public:
  struct Call {
    int client;
    std::chrono::microseconds work;
    std::optional<std::chrono::milliseconds> timeout = {};
    Clock::time_point started = Clock::now();
  };

  virtual void Start(const Call& call) = 0;

  // Reports the calls that have ended, without waiting for any. `done` may start further calls.
  virtual void Poll(absl::FunctionRef<void(const Call&, const absl::Status&)> done) = 0;

 protected:
  ~WorkClients() = default;
};

struct Overload {
  int clients = 1;
  int work_us = 1000;
  int percent = 200;  // Of one call for each `work_us`.
};

// Offers calls with deadlines of 100 ms at a fixed rate, and counts those that succeed. A call that
// is shed or expires is no error. At zero percent it measures the capacity instead, with 256 calls
// in flight and no deadlines.
void RunOverload(WorkClients& clients, const Overload& overload, const Load& load, Report& report);

// Each heavy client keeps 256 calls of 1 ms in flight. One more client makes an empty call every
// millisecond or so, and its latency is reported. No call has a deadline, and all are awaited.
inline constexpr int kHeavyClients = 40;
void RunFairness(WorkClients& clients, const Load& load, Report& report);

}  // namespace darpc::bench
