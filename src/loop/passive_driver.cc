#include "src/loop/passive_driver.h"

#include "src/base/errors.h"

namespace darpc::internal {

absl::StatusOr<std::shared_ptr<Loop>> PassiveDriver::CreateLoop(
    const PollOptions& options, std::shared_ptr<const Clock> manual_clock) {
  auto loop = Loop::Create(
      {.borrowable = true, .poll_batch = options.batch, .manual_clock = std::move(manual_clock)});
  DARPC_RETURN_IF_ERROR(loop.status());
  const EventFd& event = (*loop)->lock().driver_event();
  absl::StatusOr<ReadinessFd> readiness = ReadinessFd::Create({(*loop)->fd(), event.fd()});
  DARPC_RETURN_IF_ERROR(readiness.status());
  event.Notify();  // The Loop is not armed yet.
  (*loop)->SetDriver(
      std::unique_ptr<Driver>(new PassiveDriver(**loop, options, *std::move(readiness))));
  return loop;
}

PassiveDriver::Polled PassiveDriver::PollOnce(bool arm) {
  Polled polled = Polled::kHeldElsewhere;
  if (loop().TryAcquire()) {
    polled = loop().Step() ? Polled::kWorked : Polled::kIdle;
    if (arm && polled == Polled::kIdle && TryArmAndRelease()) return polled;
    loop().Release();
  }
  if (arm) loop().lock().driver_event().Notify();  // An edge-triggered epoll needs a new edge.
  return polled;
}

bool PassiveDriver::TryArmAndRelease() {
  LoopLock& lock = loop().lock();
  lock.driver_event().Drain();
  lock.TakeDriverRequest();
  if (loop().stopped() || !loop().Arm()) return false;
  readiness_.SetTimer(loop().wake_up_time());
  loop().ReleaseArmed();
  if (lock.has_posted() && loop().TryAcquire()) loop().Release();
  return true;
}

Driver::SleepTerms PassiveDriver::OnCallerSleeps() {
  if (loop().stopped()) return {};
  if (PollOnce(/*arm=*/true) == Polled::kHeldElsewhere) return {.retry_after = kShortestPark};
  return {.watch_fd = fd()};
}

}  // namespace darpc::internal
