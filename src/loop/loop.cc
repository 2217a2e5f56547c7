#include "src/loop/loop.h"

#include <sys/epoll.h>

#include <algorithm>

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/loop/driver.h"

namespace darpc::internal {

absl::StatusOr<std::shared_ptr<Loop>> Loop::Create(Settings settings) {
  absl::StatusOr<Fd> epoll = CreateEpoll();
  DARPC_RETURN_IF_ERROR(epoll.status());
  absl::StatusOr<EventFd> holder_event = EventFd::Create();
  DARPC_RETURN_IF_ERROR(holder_event.status());
  std::optional<EventFd> driver_event;
  if (settings.borrowable) {
    absl::StatusOr<EventFd> event = EventFd::Create();
    DARPC_RETURN_IF_ERROR(event.status());
    driver_event = *std::move(event);
  }
  return std::shared_ptr<Loop>(new Loop(std::move(settings), *std::move(epoll),
                                        *std::move(holder_event), std::move(driver_event)));
}

Loop::Loop(Settings settings, Fd epoll, EventFd holder_event, std::optional<EventFd> driver_event)
    : poll_batch_(settings.poll_batch),
      manual_clock_(std::move(settings.manual_clock)),
      clock_(manual_clock_ != nullptr ? *manual_clock_ : SystemClock()),
      epoll_(std::move(epoll)),
      lock_(std::move(holder_event), std::move(driver_event)),
      last_tick_(clock_.Now()),
      previous_tick_(last_tick_) {}

Loop::~Loop() = default;

void Loop::SetDriver(std::unique_ptr<Driver> driver) { driver_ = std::move(driver); }

// Holding and posting.

void Loop::Release() {
  // Only a shared Loop has a thread that would run a task which is posted just as this returns.
  do {
    if (lock_.has_posted()) RunPosted();
    Flush();
    if (stopped()) [[unlikely]] {
      FinishAllWork();
    }
    current_ = outer_;
    lock_.Unlock(has_demand());
  } while (lock_.has_posted() && !driver_->is_shared() && TryAcquire());
}

void Loop::ReleaseArmed() {
  current_ = outer_;
  lock_.UnlockForDriverSleep();
}

void Loop::RunAsHolder(absl::FunctionRef<void()> code) {
  outer_ = std::exchange(current_, this);
  code();
  if (stopped()) return Release();
  current_ = outer_;
}

bool Loop::Post(Closure&& task) { return !inherited() && lock_.Post(std::move(task)); }

void Loop::PostRegardless(Closure&& task) {
  if (!inherited()) lock_.PostRegardless(std::move(task));
}

void Loop::Submit(Closure task) {
  const std::shared_ptr<Loop> alive = shared_from_this();  // The task may drop all other owners.
  PostRegardless(std::move(task));
  const Hold hold(*this);
}

// Stopping.

void Loop::Stop() {
  lock_.CloseInbox();
  stopped_.store(true, std::memory_order_relaxed);
  gate().Close();
}

void Loop::FinishAllWork() {
  while (Step() || !gate_.empty()) {
  }
  // Each Cluster keeps the Loop alive, and can no longer post its own Detach.
  while (!clusters_.empty()) Detach(*clusters_.back());
}

// The round.

bool Loop::Step() {
  const bool worked = Poll();
  return Tick() || worked;
}

bool Loop::Tick() {
  previous_tick_ = std::exchange(last_tick_, clock_.Now());
  meter_.EndInterval(last_tick_ - previous_tick_);
  ++ticks_;
  if (!timers_.Expire(last_tick_)) return false;
  Flush();
  wake_parked_ = true;
  return true;
}

[[gnu::noinline]] void Loop::RunPosted() {
  lock_.TakePosted(posted_);
  for (Closure& task : posted_) std::exchange(task, nullptr)();
  posted_.clear();
  wake_parked_ = true;
}

// What these tasks schedule waits for the next round, so that they cannot starve the Clusters.
[[gnu::noinline]] void Loop::RunReady() {
  running_.swap(ready_);
  for (Closure& task : running_) {
    const RunningHandler::Scope scope(running_handler_, RunningHandler::kContinuation);
    RunGuarded("a callback", task);
  }
  running_.clear();
}

// Clusters.

bool Loop::Arm() {
  return ready_.empty() && std::ranges::all_of(clusters_, [](auto& c) { return c->Arm(); });
}

absl::Status Loop::Attach(std::shared_ptr<Cluster> cluster) {
  assert(IsHeldByThisThread());
  DARPC_RETURN_IF_ERROR(WatchForInput(epoll_, cluster->fd()));
  clusters_.push_back(std::move(cluster));
  return absl::OkStatus();
}

void Loop::Detach(Cluster& cluster) {
  assert(IsHeldByThisThread());
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, cluster.fd(), nullptr);
  std::erase_if(clusters_, [&](const auto& attached) { return attached.get() == &cluster; });
}

}  // namespace darpc::internal
