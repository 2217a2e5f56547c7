// One function for each `Floor::Kind`, and what they share.
#pragma once

#include <sys/mman.h>

#include <cerrno>
#include <memory>
#include <new>
#include <string>
#include <utility>

#include "bench/child.h"
#include "bench/floor/floor.h"

namespace darpc::bench {

absl::Status RunPingPong(const Load& load, const Cpus& cpus, Report& report);
absl::Status RunProtobufRing(const Load& load, const Cpus& cpus, Report& report);
absl::Status RunTwoCopyRing(const Load& load, const Cpus& cpus, Report& report);
absl::Status RunSockets(const Load& load, const Cpus& cpus, const std::string& peer,
                        Report& report);
absl::Status RunCopy(const Load& load, Report& report);
absl::Status RunFdatasync(const Load& load, const std::string& directory, Report& report);

// Forks `answer` onto the other CPU, and moves this process to its own.
absl::StatusOr<Child> StartPeer(const Cpus& cpus, absl::FunctionRef<int()> answer);

// Makes a T in memory that children share.
template <typename T>
absl::StatusOr<std::shared_ptr<T>> MakeShared() {
  void* page = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map shared memory");
  return std::shared_ptr<T>(new (page) T, [](T* object) { munmap(object, sizeof(T)); });
}

// Warms up, and then times one `call` after another. Returns false as soon as `call` does.
template <typename Call>
bool TimeEach(const Load& load, Report& report, Call call) {
  for (const Clock::duration duration : {load.warm_up(), load.duration()}) {
    report.Restart();
    const Clock::time_point start = Clock::now();
    Clock::time_point now = start;
    for (; now - start < duration; ++report.calls) {
      if (!call()) return false;
      const Clock::time_point sent = std::exchange(now, Clock::now());
      report.latency.Add(now - sent);
    }
    report.elapsed = now - start;
  }
  return true;
}

}  // namespace darpc::bench
