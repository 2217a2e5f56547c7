#include "src/loop/loop.h"

#include <sched.h>
#include <sys/epoll.h>

#include <algorithm>
#include <cerrno>

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/base/thread.h"
#include "src/loop/idle_strategy.h"

namespace darpc::internal {

absl::StatusOr<std::shared_ptr<Loop>> Loop::Create(Kind kind, const PollOptions& options,
                                                   std::shared_ptr<const Clock> manual_clock) {
  absl::StatusOr<Fd> epoll = CreateEpoll();
  DARPC_RETURN_IF_ERROR(epoll.status());
  absl::StatusOr<EventFd> holder_bell = EventFd::Create();
  DARPC_RETURN_IF_ERROR(holder_bell.status());
  std::optional<EventFd> keeper_bell;
  if (kind == Kind::kShared || kind == Kind::kPassive) {
    absl::StatusOr<EventFd> bell = EventFd::Create();
    DARPC_RETURN_IF_ERROR(bell.status());
    keeper_bell = *std::move(bell);
  }
  std::optional<ReadinessFd> lookout;
  if (kind == Kind::kPassive) {
    absl::StatusOr<ReadinessFd> made = ReadinessFd::Create(*epoll, *keeper_bell);
    DARPC_RETURN_IF_ERROR(made.status());
    lookout = *std::move(made);
    keeper_bell->Notify();  // It is not armed yet.
  }
  return std::shared_ptr<Loop>(new Loop(kind, options, std::move(manual_clock), *std::move(epoll),
                                        *std::move(holder_bell), std::move(keeper_bell),
                                        std::move(lookout)));
}

absl::StatusOr<std::shared_ptr<Loop>> Loop::CreateLodger(const std::shared_ptr<Loop>& landlord) {
  absl::StatusOr<std::shared_ptr<Loop>> lodger = Create(Kind::kLodger, {}, landlord->manual_clock_);
  if (lodger.ok()) (*lodger)->landlord_ = landlord;
  return lodger;
}

Loop::Loop(Kind kind, const PollOptions& options, std::shared_ptr<const Clock> manual_clock,
           Fd epoll, EventFd holder_bell, std::optional<EventFd> keeper_bell,
           std::optional<ReadinessFd> lookout)
    : kind_(kind),
      spin_limit_(IdleStrategy::SpinLimit(options)),
      poll_batch_(options.batch),
      manual_clock_(std::move(manual_clock)),
      clock_(manual_clock_ != nullptr ? *manual_clock_ : SystemClock()),
      epoll_(std::move(epoll)),
      lookout_(std::move(lookout)),
      lock_(std::move(holder_bell), std::move(keeper_bell)),
      last_tick_(clock_.Now()),
      previous_tick_(last_tick_) {}

// BufferOwner and waiting.

void Loop::Release() {
  do {
    if (lock_.has_mail()) ReadMail();
    Flush();
    if (stopped()) [[unlikely]] {
      WindDown();
    }
    current_ = outer_;
    lock_.Drop(urgent());
  } while (kind_ != Kind::kShared && lock_.has_mail() && TryTake());  // No thread would see to it.
}

// The task may drop all other owners as soon as it is posted, so these copy the landlord first.
bool Loop::Post(Closure&& task) {
  if (inherited()) return false;
  const std::shared_ptr<Loop> landlord = landlord_;
  const bool posted = lock_.Post(std::move(task));
  if (landlord != nullptr) landlord->lock_.Post([] {});
  return posted;
}

void Loop::PostRegardless(Closure&& task) {
  if (inherited()) return;
  const std::shared_ptr<Loop> landlord = landlord_;
  lock_.PostRegardless(std::move(task));
  if (landlord != nullptr) landlord->lock_.Post([] {});
}

void Loop::Enter(absl::FunctionRef<void()> code) {
  outer_ = std::exchange(current_, this);
  code();
  if (stopped()) return Release();
  current_ = outer_;
}

void Loop::Hand(Closure task) {
  const std::shared_ptr<Loop> alive = shared_from_this();  // The task may drop all other owners.
  PostRegardless(std::move(task));
  const Hold hold(*this);
}

bool Loop::Await(Condition done, TimePoint deadline) {
  IdleStrategy patience(spin_limit_);
  for (unsigned looks = 0;; ++looks) {
    if (const Hold hold(*this); hold) return done() || Drive(done, deadline, WhenIdle::kSleep);
    if (done()) return true;
    if (inherited()) return false;
    if (looks % IdleStrategy::kLooksPerClockRead != 0 && !IdleStrategy::crowded()) {
      CpuRelax();
      continue;
    }
    const TimePoint now = SystemClock().Now();
    if (now >= deadline) return false;
    if (!patience.KeepSpinning(now)) lock_.Park(done, deadline);
  }
}

bool Loop::PollIfFree(Condition done, TimePoint deadline) {
  const Hold hold(*this);
  if (hold) Drive(done, deadline, WhenIdle::kReturn);
  return static_cast<bool>(hold);
}

void Loop::NotePoller() { poller_cpu_.store(sched_getcpu(), std::memory_order_relaxed); }

Loop::Visited Loop::Visit(bool arm) {
  Visited visited = Visited::kTaken;
  if (TryTake()) {
    visited = Step() ? Visited::kWorked : Visited::kIdle;
    if (arm && visited == Visited::kIdle && ArmLookout()) return visited;
    Release();
  }
  if (arm) lock_.keeper_bell().Notify();  // Anew, for an epoll that is edge-triggered.
  return visited;
}

// Lets go of the Loop if it succeeds.
bool Loop::ArmLookout() {
  lock_.keeper_bell().Drain();
  lock_.TakeKeeperCall();
  if (stopped() || !Arm()) return false;
  lookout_->SetAlarm(NextAlarm());
  current_ = outer_;
  lock_.DropForKeeperSleep();
  if (lock_.has_mail() && TryTake()) Release();
  return true;
}

void Loop::RunDedicated(absl::FunctionRef<bool()> finished) {
  current_ = this;
  Drive(finished, kNever, WhenIdle::kSleep);
  Stop();
  Release();
}

bool Loop::Drive(Condition done, TimePoint deadline, WhenIdle when_idle) {
  IdleStrategy patience(spin_limit_);
  for (;;) {
    const bool worked = Poll();
    // The clock is read when nothing waits for it: not between a reply and its caller, unless the
    // timers would otherwise starve.
    if (++looks_ % IdleStrategy::kLooksPerClockRead != 0) {
      if (done()) return true;
      const bool spins = spin_limit_ != Duration::zero() && !IdleStrategy::crowded();
      if (!worked && spins && deadline > system_time_) continue;
    }
    const bool expired = Tick();
    if (done()) return true;
    if (system_time_ >= deadline) return false;
    if (worked || expired) {
      patience.Renew();
    } else if (!patience.KeepSpinning(system_time_)) {
      if (when_idle == WhenIdle::kReturn) return false;
      if (!Arm()) continue;
      lock_.Sleep(epoll_.get(), std::min(deadline, NextAlarm()));
      NoteWakeUp();
    }
  }
}

// Stopping.

bool Loop::Admit(Tenant& tenant) {
  if (!evicting_) tenants_.PushBack(tenant);
  return !evicting_;
}

void Loop::EvictTenants() {
  if (!std::exchange(evicting_, true)) tenants_.ForEach([](Tenant& tenant) { tenant.Evict(); });
}

void Loop::Stop() {
  lock_.CloseInbox();
  stopped_.store(true, std::memory_order_relaxed);
  EvictTenants();
}

void Loop::WindDown() {
  while (Step() || !tenants_.empty()) {
  }
  // They own the Loop in turn, and could not post their own Detach.
  while (!clusters_.empty()) Detach(*clusters_.back());
}

// The round.

bool Loop::Step() {
  const bool worked = Poll();
  return Tick() || worked;
}

[[gnu::always_inline]] inline bool Loop::Poll() {
  bool worked = lock_.has_mail();
  if (worked) ReadMail();
  for (const std::shared_ptr<Cluster>& cluster : clusters_) {
    if (const int events = cluster->Poll(poll_batch_); events > 0) {
      worked = true;
      meter_.CountCompletions(events);
    }
  }
  if (!ready_.empty()) {
    worked = true;
    RunReady();
  }
  Flush();
  if (worked || unannounced_) unannounced_ = !lock_.Announce();
  meter_.CountRound(worked);
  return worked;
}

bool Loop::Tick() {
  previous_tick_ = last_tick_;
  ReadClocks();
  meter_.EndStretch(last_tick_ - previous_tick_);
  ticks_.store(ticks_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  if (!timers_.Expire(last_tick_)) return false;
  Flush();
  unannounced_ = true;
  return true;
}

void Loop::ReadClocks() {
  last_tick_ = clock_.Now();
  system_time_ = manual_clock_ == nullptr ? last_tick_ : SystemClock().Now();
}

[[gnu::noinline]] void Loop::ReadMail() {
  lock_.SwapMail(mail_);
  for (Closure& task : mail_) std::exchange(task, nullptr)();
  mail_.clear();
  unannounced_ = true;
}

// What these tasks schedule waits for the next round, so that they cannot starve the Clusters.
[[gnu::noinline]] void Loop::RunReady() {
  running_.swap(ready_);
  for (Closure& task : running_) {
    const Activity::Scope scope(activity_, Activity::kContinuation);
    RunGuarded("a callback", task);
  }
  running_.clear();
}

inline void Loop::Flush() {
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
void Loop::NoteWakeUp() {
  ReadClocks();
  previous_tick_ = last_tick_;
}

// No sleep brings a timer on a manual clock nearer.
TimePoint Loop::NextAlarm() const { return manual_clock_ == nullptr ? timers_.next() : kNever; }

absl::Status Loop::Attach(std::shared_ptr<Cluster> cluster) {
  DARPC_RETURN_IF_ERROR(WatchForInput(epoll_, cluster->fd()));
  clusters_.push_back(std::move(cluster));
  return absl::OkStatus();
}

void Loop::Detach(Cluster& cluster) {
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, cluster.fd(), nullptr);
  std::erase_if(clusters_, [&](const auto& attached) { return attached.get() == &cluster; });
}

}  // namespace darpc::internal
