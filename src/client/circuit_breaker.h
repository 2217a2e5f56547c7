#pragma once

#include "absl/functional/any_invocable.h"
#include "src/loop/loop.h"

namespace darpc::internal {

// Sets a connection aside once a few calls have failed there while it has answered none. A server
// that is merely busy keeps answering some calls, and so keeps its share. After a pause the
// connection gets one call as a trial. If that is answered it is back, and otherwise the pause
// doubles. It belongs to the holder of `loop`.
class CircuitBreaker {
 public:
  enum class State { kClosed, kOpen, kHalfOpen };

  // No trial is spent for as long as `is_silent` returns true. `on_half_open` runs from a timer.
  CircuitBreaker(Loop& loop, absl::AnyInvocable<bool()> is_silent, Closure on_half_open)
      : loop_(loop), is_silent_(std::move(is_silent)), on_half_open_(std::move(on_half_open)) {}

  State state() const { return state_; }

  void OnAnswer();

  // This is cheaper. The answer counts as having come just before the next failure.
  void OnUntimedAnswer() { has_untimed_answer_ = true; }

  // The call began to wait for the connection at `start`. Returns whether the breaker has opened.
  [[nodiscard]] bool OnFailure(TimePoint start);

  void OnTrialSent() { Open(); }
  void OnTrialAnswered();
  void Stop() { timer_.Stop(); }

 private:
  void Open();
  void OnPauseOver();

  bool has_untimed_answer_ = false;
  State state_ = State::kClosed;
  int failures_ = 0;  // These calls began after the last answer.
  TimePoint answered_at_;
  TimePoint failing_since_;
  TimePoint closed_at_;
  Duration pause_{0};
  Loop& loop_;
  absl::AnyInvocable<bool()> is_silent_;
  Closure on_half_open_;
  Timer timer_{[this] { OnPauseOver(); }};
};

}  // namespace darpc::internal
