#include "src/client/circuit_breaker.h"

#include <algorithm>

namespace darpc::internal {
namespace {

constexpr int kFailuresToOpen = 3;

// A burst of calls whose deadlines were too short to meet says nothing about the server.
constexpr Duration kShortestOutage = std::chrono::milliseconds(50);

constexpr Duration kShortestPause = std::chrono::seconds(1);
constexpr Duration kLongestPause = std::chrono::seconds(16);

}  // namespace

void CircuitBreaker::OnAnswer() {
  has_untimed_answer_ = false;
  answered_at_ = loop_.recent_time();
  failures_ = 0;
}

// A connection that fails again soon after its return gets a longer pause than before.
bool CircuitBreaker::OnFailure(TimePoint start) {
  if (has_untimed_answer_) OnAnswer();
  if (state_ == State::kOpen || start < answered_at_) return false;
  if (state_ == State::kClosed) {
    const TimePoint now = loop_.clock().Now();
    if (failures_ == 0) failing_since_ = start;
    if (++failures_ < kFailuresToOpen || now - failing_since_ < kShortestOutage) return false;
    if (now > closed_at_ + kLongestPause) pause_ = {};
  }
  Open();
  return true;
}

void CircuitBreaker::Open() {
  state_ = State::kOpen;
  pause_ = std::clamp(2 * pause_, kShortestPause, kLongestPause);
  loop_.SetTimer(timer_, loop_.clock().Now() + pause_);
}

void CircuitBreaker::OnPauseOver() {
  if (is_silent_()) return loop_.SetTimer(timer_, loop_.clock().Now() + kShortestPause);
  state_ = State::kHalfOpen;
  on_half_open_();
}

void CircuitBreaker::OnTrialAnswered() {
  OnAnswer();
  state_ = State::kClosed;
  closed_at_ = loop_.clock().Now();
  timer_.Stop();
}

}  // namespace darpc::internal
