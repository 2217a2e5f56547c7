#include "src/loop/loop.h"

#include <sys/epoll.h>

#include <algorithm>

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/loop/driver.h"

namespace darpc::internal {
namespace {

constexpr Duration kLongRound = TimeSlice::kLength / 2;

}  // namespace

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
      time_sliced_(settings.time_sliced),
      manual_clock_(std::move(settings.manual_clock)),
      clock_(manual_clock_ != nullptr ? *manual_clock_ : SystemClock()),
      epoll_(std::move(epoll)),
      lock_(std::move(holder_event), std::move(driver_event)),
      last_tick_(clock_.Now()),
      previous_tick_(last_tick_) {}

Loop::~Loop() = default;

void Loop::SetDriver(std::unique_ptr<Driver> driver) { driver_ = std::move(driver); }

// Holding and posting.

[[gnu::noinline]] void Loop::ReleaseSlow() {
  // Only a shared Loop has a thread that would run a task which is posted just as this returns.
  do {
    if (lock_.has_posted()) RunPosted();
    Flush();
    if (stopped()) [[unlikely]] {
      FinishAllWork();
    }
    current_ = outer_;
    if (has_ready_ && defers_callbacks_) return lock_.HandOverToDriver();
    lock_.Unlock(has_demand());
  } while (lock_.has_posted() && !driver_->is_shared() && TryAcquire());
}

bool Loop::TryAcquireHandedOver() {
  if (!lock_.TakeHandOver()) return false;
  OnAcquired();
  return true;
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

void Loop::Schedule(Closure task) {
  assert(IsHeldByThisThread());
  const Hold hold(*this);
  ready_.push_back(std::move(task));
  has_ready_ = has_callbacks_ = true;
}

void Loop::ScheduleAwaited(Closure task) {
  assert(IsHeldByThisThread());
  const Hold hold(*this);
  ready_.push_back(std::move(task));
  has_ready_ = true;
}

void Loop::ScheduleInFlow(CoroutineFlow& flow, CoroutineFlow::Resumption resumption) {
  assert(IsHeldByThisThread());
  const Hold hold(*this);
  coroutines_.Push(flow, std::move(resumption), running_flow_);
  has_ready_ = true;
}

bool Loop::StandIn(absl::FunctionRef<void()> first) {
  assert(current_ == nullptr);
  if (inherited() || !state_lock_.TryLockAsGuest()) return false;
  // This thread would also seem to hold any Loop that the holder took earlier.
  const bool possible = outer_ == nullptr;
  if (possible) {
    standing_in_for_ = current_ = this;
    first();
    if (lock_.has_posted()) RunPosted();
    OnLongRound(/*tasks=*/0);
    CatchUp();
    Flush();
    meter_.CountRound(/*worked=*/true);
    Tick();
    lock_.WakeParked();
    if (time_sliced_) OnLongRound(/*tasks=*/0);  // The holder's next round may follow at once.
    standing_in_for_ = current_ = nullptr;
  }
  state_lock_.UnlockAsGuest();
  return possible;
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
  unsigned polls_left = 1;
  const bool worked = Poll(polls_left, /*spins=*/false);
  return Tick() || worked;
}

[[gnu::noinline]] bool Loop::PollBesideOtherWork() {
  const bool posted = lock_.has_posted();
  if (posted) RunPosted();
  return (must_catch_up_ ? CatchUp() : PollClusters()) || posted;
}

bool Loop::Tick() {
  previous_tick_ = std::exchange(last_tick_, clock_.Now());
  meter_.EndInterval(last_tick_ - previous_tick_);
  ++ticks_;
  const uint64_t serial = running_handler_.serial();
  const uint64_t tasks = serial - std::exchange(serial_at_tick_, serial);
  if (tasks > 0 && time_sliced_ && last_tick_ - previous_tick_ > kLongRound) OnLongRound(tasks);
  if (timers_.next() > last_tick_) return false;
  timers_.Expire(last_tick_);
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

// One poll takes only a batch of what has arrived, and looks at only a few idle Links. That is
// enough between short rounds. After a long round, a quiet client's call must not wait for many
// more.
[[gnu::noinline]] void Loop::OnLongRound(uint64_t tasks) {
  for (const std::shared_ptr<Cluster>& cluster : clusters_) cluster->ExpectIdleLinksToWake();
  if (last_tick_ - previous_tick_ <= tasks * TimeSlice::kQuickTask) return;
  time_slice_.TimeEachTask();
  must_catch_up_ = true;
}

[[gnu::noinline]] bool Loop::CatchUp() {
  must_catch_up_ = false;
  const bool was_behind = std::exchange(behind_, true);
  int events = 0;
  for (const std::shared_ptr<Cluster>& cluster : clusters_) events += cluster->PollAll(poll_batch_);
  behind_ = was_behind;
  meter_.CountCompletions(events);
  return events > 0;
}

// The ready queue.

Duration Loop::ready_backlog(const CoroutineFlow* flow) const {
  const size_t callbacks = running_.size() - next_running_ + ready_.size();
  return recent_callbacks_.TimeOf(callbacks) + coroutines_.backlog(flow);
}

// Only as many tasks run as were ready at the start, so that they cannot starve the Clusters.
[[gnu::noinline]] void Loop::RunReady() {
  if (has_deferred_callbacks()) return;
  ResumeCoroutines();
  RunCallbacks();
  has_ready_ = !running_.empty() || !ready_.empty() || coroutines_.size() > 0;
}

void Loop::ResumeCoroutines() {
  size_t left = coroutines_.size();
  const bool timed = left > 1;
  if (timed) coroutines_.BeginSlice(clock_.Now());
  for (; left > 0; --left) {
    const std::shared_ptr<CoroutineFlow> flow = coroutines_.BeginTurn();
    CoroutineFlow::Resumption next = coroutines_.Pop(*flow);
    running_flow_ = flow.get();
    {
      const ApplicationScope scope(*this, *next.method);
      RunGuarded("a coroutine", std::exchange(next.resume, nullptr));
    }
    running_flow_ = nullptr;
    if (timed && !coroutines_.CountResumption(*flow, clock_)) return;
  }
}

void Loop::RunCallbacks() {
  if (running_.empty()) {
    running_.swap(ready_);
    has_callbacks_ = false;
  }
  const bool timed = time_sliced_ && running_.size() > 1;
  if (timed) time_slice_.Begin(clock_.Now());
  while (next_running_ < running_.size()) {
    {
      const ApplicationScope scope(*this, RunningHandler::kContinuation);
      RunGuarded("a callback", std::exchange(running_[next_running_++], nullptr));
    }
    if (!timed || !time_slice_.CountTask()) continue;
    recent_callbacks_.Add(time_slice_.EndLap(clock_.Now()));
    if (time_slice_.over()) return;
  }
  running_.clear();
  next_running_ = 0;
}

// Clusters.

bool Loop::Arm() {
  return !has_ready_ && sliced_work_ == nullptr &&
         std::ranges::all_of(clusters_, [](auto& c) { return c->Arm(); });
}

absl::Status Loop::Attach(std::shared_ptr<Cluster> cluster) {
  assert(MayTouchState());
  DARPC_RETURN_IF_ERROR(WatchForInput(epoll_, cluster->fd()));
  clusters_.push_back(std::move(cluster));
  return absl::OkStatus();
}

void Loop::Detach(Cluster& cluster) {
  assert(MayTouchState());
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, cluster.fd(), nullptr);
  std::erase_if(clusters_, [&](const auto& attached) { return attached.get() == &cluster; });
}

}  // namespace darpc::internal
