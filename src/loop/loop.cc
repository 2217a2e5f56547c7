#include "src/loop/loop.h"

#include <sys/epoll.h>

#include <algorithm>
#include <cerrno>

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/base/thread.h"
#include "src/loop/patience.h"

namespace darpc::internal {

absl::StatusOr<std::shared_ptr<Loop>> Loop::Create(Kind kind, const PollOptions& options,
                                                   const Clock& clock) {
  absl::StatusOr<Fd> epoll = CreateEpoll();
  DARPC_RETURN_IF_ERROR(epoll.status());
  absl::StatusOr<Bell> holder_bell = Bell::Create();
  DARPC_RETURN_IF_ERROR(holder_bell.status());
  std::optional<Bell> keeper_bell;
  if (kind == Kind::kShared) {
    absl::StatusOr<Bell> bell = Bell::Create();
    DARPC_RETURN_IF_ERROR(bell.status());
    keeper_bell = *std::move(bell);
  }
  return std::shared_ptr<Loop>(new Loop(kind, options, clock, *std::move(epoll),
                                        *std::move(holder_bell), std::move(keeper_bell)));
}

Loop::Loop(Kind kind, const PollOptions& options, const Clock& clock, Fd epoll, Bell holder_bell,
           std::optional<Bell> keeper_bell)
    : kind_(kind),
      spin_limit_(Patience::SpinLimit(options)),
      poll_batch_(options.batch),
      clock_(clock),
      epoll_(std::move(epoll)),
      baton_(std::move(holder_bell), std::move(keeper_bell)),
      last_tick_(clock.Now()),
      previous_tick_(last_tick_) {}

// Holding and waiting.

void Loop::Release() {
  if (baton_.has_mail()) ReadMail();
  Flush();
  current_ = outer_;
  baton_.Drop(urgent());
}

bool Loop::Await(Condition done, TimePoint deadline) {
  Patience patience(spin_limit_);
  for (unsigned looks = 0;; ++looks) {
    if (const Hold hold(*this); hold) return done() || Drive(done, deadline, WhenIdle::kSleep);
    if (done()) return true;
    if (looks % Patience::kLooksPerClockRead != 0) {
      CpuRelax();
      continue;
    }
    const TimePoint now = clock_.Now();
    if (now >= deadline) return false;
    if (!patience.KeepSpinning(now)) baton_.Park(done, deadline);
  }
}

void Loop::RunDedicated(absl::FunctionRef<bool()> finished) {
  const Hold hold(*this);
  Drive(finished, kNever, WhenIdle::kSleep);
  baton_.CloseInbox();
  ReadMail();
  while (!ready_.empty()) RunReady();
  clusters_.clear();
}

bool Loop::Drive(Condition done, TimePoint deadline, WhenIdle when_idle) {
  Patience patience(spin_limit_);
  for (;;) {
    const bool worked = Poll();
    // The clock is read when nothing waits for it: not between a reply and its caller, unless the
    // timers would otherwise starve.
    if (++looks_ % Patience::kLooksPerClockRead != 0) {
      if (done()) return true;
      if (!worked && deadline > last_tick_ && spin_limit_ != Duration::zero()) continue;
    }
    const bool expired = Tick();
    if (done()) return true;
    if (last_tick_ >= deadline) return false;
    if (worked || expired) {
      patience.Renew();
    } else if (!patience.KeepSpinning(last_tick_)) {
      if (when_idle == WhenIdle::kReturn) return false;
      if (!Arm()) continue;
      baton_.Sleep(epoll_.get(), std::min(deadline, timers_.next()));
      NoteWakeUp();
    }
  }
}

// The round.

bool Loop::Step() {
  const bool worked = Poll();
  return Tick() || worked;
}

bool Loop::Poll() {
  bool worked = baton_.has_mail();
  if (worked) ReadMail();
  for (const std::shared_ptr<Cluster>& cluster : clusters_)
    worked |= cluster->Poll(poll_batch_) > 0;
  if (!ready_.empty()) {
    worked = true;
    RunReady();
  }
  Flush();
  if (worked || unannounced_) unannounced_ = !baton_.Announce();
  return worked;
}

bool Loop::Tick() {
  previous_tick_ = std::exchange(last_tick_, clock_.Now());
  ticks_.store(ticks_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  if (!timers_.Expire(last_tick_)) return false;
  Flush();
  unannounced_ = true;
  return true;
}

void Loop::ReadMail() {
  baton_.SwapMail(mail_);
  for (Task& task : mail_) std::exchange(task, nullptr)();
  mail_.clear();
  unannounced_ = true;
}

// What these tasks schedule waits for the next round, so that they cannot starve the Clusters.
void Loop::RunReady() {
  running_.swap(ready_);
  for (Task& task : running_) RunGuarded("a callback", task);
  running_.clear();
}

void Loop::Flush() {
  while (!unflushed_.empty()) {
    Flushable& output = unflushed_.front();
    output.Flush();
    output.Unlink();  // Only now, so that what it writes while it flushes does not queue it again.
  }
}

// Sleeping.

bool Loop::Arm() {
  return ready_.empty() && std::ranges::all_of(clusters_, [](auto& c) { return c->Arm(); });
}

// Whatever arrived during the sleep has only just done so, or it would have ended the sleep.
void Loop::NoteWakeUp() { previous_tick_ = last_tick_ = clock_.Now(); }

absl::Status Loop::Attach(std::shared_ptr<Cluster> cluster) {
  epoll_event event = {.events = EPOLLIN, .data = {}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, cluster->fd(), &event) != 0) {
    return SystemError("cannot watch a descriptor", errno);
  }
  clusters_.push_back(std::move(cluster));
  return absl::OkStatus();
}

void Loop::Detach(Cluster& cluster) {
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, cluster.fd(), nullptr);
  std::erase_if(clusters_, [&](const auto& attached) { return attached.get() == &cluster; });
}

}  // namespace darpc::internal
