#include "src/protocol/backpressure.h"

#include <algorithm>

namespace darpc::internal {
namespace {

// A connection gets no more room while this many bytes that it has room for have yet to arrive.
constexpr size_t kMaxBytesInTransit = size_t{4} << 20;

// A client that is resumed can send about this much before the next pause reaches it.
constexpr size_t kResumeSize = size_t{256} << 10;
constexpr Duration kResumeTime = std::chrono::milliseconds(10);

constexpr Duration kCheckInterval = std::chrono::seconds(5);
constexpr int kChecksToGiveUp = 12;

}  // namespace

void Backpressure::OnLargeRequest(Ticket ticket, size_t size) {
  needs_.push_back({ticket, size});
  // A client that cancels its requests behind one that waits must not grow the list without end.
  if (needs_.size() > 2 * incoming_.size() + 2) {
    needs_.erase(std::remove_if(needs_.begin() + 1, needs_.end(),
                                [this](const Need& need) { return !IsCurrent(need); }),
                 needs_.end());
  }
  Advance();
}

void Backpressure::OnPaused() {
  paused_ = true;
  if (std::ranges::find(needs_, kAllCalls, &Need::ticket) == needs_.end())
    needs_.push_back({kAllCalls, kResumeSize});
  Advance();
}

bool Backpressure::IsCurrent(const Need& need) const {
  return need.ticket == kAllCalls ? paused_ : incoming_.expects(need.ticket);
}

void Backpressure::Advance() {
  if (needs_.empty()) return;
  Loop& loop = endpoint_.loop();
  if (!check_timer_.is_set()) loop.SetTimer(check_timer_, loop.clock().Now() + kCheckInterval);
  if (paused_ && endpoint_.account()->holds_little()) Resume();

  while (!needs_.empty()) {
    if (!IsCurrent(needs_.front())) {
      StopWaiting();
      needs_.pop_front();
      continue;
    }
    if (waiting_ || incoming_.reserved_bytes() >= kMaxBytesInTransit) return;
    MemoryCharge charge = endpoint_.account()->ChargeOrWait(
        needs_.front().size, [self = weak_from_this(), wait = ++waits_,
                              loop = loop.shared_from_this()](MemoryCharge granted) {
          loop->Post([self, wait, granted = std::move(granted)]() mutable {
            const std::shared_ptr<Backpressure> alive = self.lock();
            if (alive == nullptr || !alive->waiting_ || alive->waits_ != wait) return;
            alive->Proceed(std::move(granted));
            alive->Advance();
          });
        });
    waiting_ = charge.bytes() == 0;
    if (!waiting_) Proceed(std::move(charge));
  }
}

void Backpressure::StopWaiting() {
  if (std::exchange(waiting_, false)) endpoint_.account()->StopWaiting();
}

void Backpressure::Proceed(MemoryCharge charge) {
  const Need need = needs_.front();
  needs_.pop_front();
  waiting_ = false;
  checks_without_grant_ = 0;
  if (!IsCurrent(need)) return;
  if (need.ticket == kAllCalls) {
    resume_charge_ = std::move(charge);
    endpoint_.loop().SetTimer(resume_timer_, endpoint_.loop().clock().Now() + kResumeTime);
    return Resume();
  }
  incoming_.Reserve(need.ticket, std::move(charge));
  send_proceed_(need.ticket);
  slots_at_check_ = 0;  // The client gets a whole interval.
}

void Backpressure::Resume() {
  paused_ = false;
  send_proceed_(kAllCalls);
}

void Backpressure::OnCheck() {
  const MemoryBudget& budget = endpoint_.account()->budget();

  const uint64_t slots = endpoint_.traffic().slots_received.get();
  if (std::exchange(slots_at_check_, slots) == slots && budget.has_waiters()) {
    incoming_.DropReserved(absl::ResourceExhaustedError(
        "the client stopped sending the request while others waited for memory (memory_budget)"));
  }

  const bool granted =
      std::exchange(grants_at_check_, budget.waits_granted()) != budget.waits_granted();
  checks_without_grant_ = waiting_ && !granted ? checks_without_grant_ + 1 : 0;
  if (checks_without_grant_ == kChecksToGiveUp) {
    checks_without_grant_ = 0;
    StopWaiting();
    for (const Need& need : std::exchange(needs_, {})) {
      incoming_.Drop(need.ticket,
                     absl::ResourceExhaustedError(
                         "no memory has come free on the server for a minute (memory_budget)"));
    }
    if (paused_) Resume();
  }
  if (needs_.empty() && incoming_.reserved_bytes() == 0) return;
  endpoint_.loop().SetTimer(check_timer_, endpoint_.loop().clock().Now() + kCheckInterval);
  Advance();
}

void Backpressure::End() {
  StopWaiting();
  needs_.clear();
  resume_charge_ = {};
  resume_timer_.Stop();
  check_timer_.Stop();
}

}  // namespace darpc::internal
