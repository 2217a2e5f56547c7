#include "src/server/watchdog.h"

#include <algorithm>

#include "src/base/log.h"
#include "src/base/thread.h"
#include "src/server/grpc_health.h"
#include "src/server/reactor.h"

namespace darpc::internal {
namespace {

// A blocked core is silent for at most two of these, which a liveness timeout of 100 ms allows for.
constexpr Duration kInterval = std::chrono::milliseconds(20);

// Time in which the whole process is stopped does not count against a handler.
constexpr Duration kLongestCountedInterval = 10 * kInterval;

}  // namespace

absl::StatusOr<std::unique_ptr<Watchdog>> Watchdog::Start(const ReactorGroup& group) {
  std::unique_ptr<Watchdog> watchdog(new Watchdog(group));
  absl::StatusOr<std::thread> thread =
      StartThread("darpc-watchdog", [&self = *watchdog] { self.Run(); });
  DARPC_RETURN_IF_ERROR(thread.status());
  watchdog->thread_ = *std::move(thread);
  return watchdog;
}

Watchdog::~Watchdog() {
  MutexLock lock(mutex_);
  stopping_ = true;
  stop_requested_.notify_one();
  lock.Unlock();
  if (thread_.joinable()) thread_.join();
}

void Watchdog::Run() {
  const auto stopping = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return stopping_; };
  TimePoint last = SystemClock().Now();
  for (MutexLock lock(mutex_); !stop_requested_.wait_for(mutex_, kInterval, stopping);) {
    const TimePoint now = SystemClock().Now();
    const Duration elapsed = std::min(now - std::exchange(last, now), kLongestCountedInterval);
    for (const auto& reactor : group_.reactors()) Check(*reactor, elapsed);
  }
}

void Watchdog::Check(Reactor& reactor, Duration elapsed) {
  Observation& seen = observations_[reactor.index()];
  Loop& loop = reactor.loop();
  const ServerOptions& options = group_.options();

  const uint64_t serial = loop.running_handler().serial();
  const std::string_view* const name = loop.running_handler().name();
  const bool same_handler = std::exchange(seen.serial, serial) == serial && name != nullptr;
  const absl::Duration before = absl::FromChrono(seen.in_handler);
  seen.in_handler = same_handler ? seen.in_handler + elapsed : Duration::zero();
  const absl::Duration after = absl::FromChrono(seen.in_handler);
  const auto kept_for = [&](absl::Duration limit) {
    return Cat(*name, " has kept core ", reactor.index(), " for over ",
               absl::FormatDuration(limit));
  };

  if (before < options.stall_warning && after >= options.stall_warning) {
    Log(LogLevel::kWarning,
        Cat(kept_for(options.stall_warning),
            ", and that core's other calls are waiting; give slow work to a WorkerPool"));
  }
  if (const bool stuck = after >= options.stuck_timeout; stuck != reactor.stuck()) {
    reactor.set_stuck(stuck);
    group_.grpc_health().Update();
  }
  if (reactor.stuck()) {
    const std::string why = Cat(kept_for(options.stuck_timeout), " (stuck_timeout)");
    if (before < options.stuck_timeout)
      Log(LogLevel::kError, Cat(why, "; closing that core's connections"));
    loop.StandIn([&] { reactor.CloseAll(absl::UnavailableError(why)); });
  } else if (loop.ticks() == seen.ticks) {
    loop.StandIn();
  }
  seen.ticks = loop.ticks();
}

}  // namespace darpc::internal
