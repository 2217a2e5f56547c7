// What follows each attempt of a call: its outcome, a retry or a hedge.

#include <algorithm>

#include "src/base/errors.h"
#include "src/base/random.h"
#include "src/client/channel_impl.h"

namespace darpc::internal {
namespace {

// Only a core's own refusals count. A handler may pass on another server's or a worker pool's.
bool WasShed(const absl::Status& status) { return IsShedError(status) && !MayHaveRun(status); }

bool IsIdempotent(const Call& call) { return call.method->repeatable == Repeatable::kYes; }

// A stream does not keep the messages that it has sent.
bool IsUnary(const Call& call) { return call.method->streaming == Streaming::kNone; }

bool MayHedge(const Call& call) {
  const auto is_read_only = [](const Attachment& each) { return each.access == Access::kRead; };
  return IsIdempotent(call) && IsUnary(call) && call.hedge == nullptr && call.original == nullptr &&
         (call.extras == nullptr || std::ranges::all_of(call.extras->attachments, is_read_only));
}

}  // namespace

// Attempts.

void ChannelImpl::StartTiming(Call& call) {
  call.plain = false;
  call.sample = call.meter->StartSample(loop_->clock().Now());
}

void ChannelImpl::OnSent(Call& call, Subchannel& subchannel) {
  if (std::exchange(call.has_only_key, false)) call.plain = true;
  BeginAttempt(call, subchannel.backend().meter());
  if (call.retries > 0) ++call.meter->retries;
  if (const auto& delay = options_.retry.hedge_after; delay.has_value() && MayHedge(call)) {
    loop_->SetTimer(call.retry_timer, After(loop_->clock().Now(), *delay));
  }
  // A stream may last too long for a trial.
  if (subchannel.breaker().state() == CircuitBreaker::State::kHalfOpen && IsUnary(call))
      [[unlikely]] {
    call.plain = false;
    call.is_trial = true;
    subchannel.breaker().OnTrialSent();
    OnServersChanged();
  }
}

void ChannelImpl::EndAttempt(Call& call, absl::StatusCode code) {
  call.retry_timer.Stop();
  call.meter->CountAnswer(code);
  if (call.sample.weight > 0)
    call.meter->EndSample(std::exchange(call.sample, {}), loop_->clock().Now());
  call.is_trial = false;
}

// Each call counts as one failure at most, however often it is retried.
void ChannelImpl::JudgeAnswer(const Call& call, bool was_trial, Subchannel* from,
                              absl::StatusCode code) {
  if (code == absl::StatusCode::kDeadlineExceeded || code == absl::StatusCode::kUnavailable) {
    if (call.retries > 0 || call.original != nullptr) return;
    return CountFailure({&from, 1},
                        call.deadline != kNever ? call.queued_at : loop_->recent_time());
  }
  if (!was_trial) return from->breaker().OnAnswer();
  from->breaker().OnTrialAnswered();
  OnServersChanged();
}

void ChannelImpl::CountFailure(std::span<Subchannel* const> subchannels, TimePoint start) {
  bool opened = false;
  for (Subchannel* const subchannel : subchannels) {
    if (subchannel->ready() != nullptr && HasOtherConnections(subchannel->backend()))
      opened |= subchannel->breaker().OnFailure(start);
  }
  if (opened) OnServersChanged();
}

bool ChannelImpl::HasOtherConnections(const Backend& backend) const {
  return balancer_.all().size() > 1 || backend.subchannels().size() > 1;
}

void ChannelImpl::OnAnswer(Call& call, Subchannel& from, absl::Status status) {
  Backend& backend = from.backend();
  const bool was_trial = call.is_trial;
  EndAttempt(call, status.code());
  JudgeAnswer(call, was_trial, &from, status.code());
  const bool shed = !status.ok() && WasShed(status);
  if (call.deadline != kNever) {
    const TimePoint now = loop_->recent_time();
    shed ? backend.throttle().OnShedByServer(call.given_timeout, now)
         : backend.throttle().OnServed(now);
  }
  if (status.ok()) budget_.OnSuccess();
  const bool retryable = shed || IsRetriedByPolicy(call, status);
  // A failure of this kind says nothing about the call's other attempt.
  const bool inconclusive =
      !status.ok() && (retryable || !MayHaveRun(status) || absl::IsUnavailable(status));
  if (call.original != nullptr) {
    if (!inconclusive) AdoptAnswer(call, from, status);
    return EndHedge(call);
  }
  if (retryable && HasRetriesLeft(call) && budget_.has_token()) {
    const TimePoint again = loop_->clock().Now() + PauseBeforeRetry(call);
    if (again < call.deadline) {
      budget_.TakeToken();
      return BackOff(call, backend, status, again);
    }
  }
  if (!inconclusive || !TryAwaitHedge(call, status)) Finish(call, from, std::move(status));
}

// With only one connection, a request would go straight back to a server that it may have crashed,
// or that has just thrown this client out. A loss takes no token, because it adds no load.
void ChannelImpl::OnLost(Call& call, Backend& backend, const absl::Status& why, Loss loss) {
  EndAttempt(call, closed() ? absl::StatusCode::kCancelled : why.code());
  if (closed()) return call.Fail(ClosedError());
  if (call.original != nullptr) return EndHedge(call);
  const bool has_others = HasOtherConnections(backend);
  const bool retryable = loss == Loss::kGoAway || IsRetriedByPolicy(call, why) ||
                         (has_others && (IsIdempotent(call) || !MayHaveRun(why)));
  if (retryable && HasRetriesLeft(call)) return BackOff(call, backend, why, TimePoint::min());
  if (!TryAwaitHedge(call, Prefixed(call.method->name, why))) call.Fail(why);
}

void ChannelImpl::Finish(Call& call, const Subchannel& from, absl::Status status) {
  if (call.answered_by != nullptr)
    call.server = PrivateAccess::Make<ServerId>(from.backend().address(), from.index());
  call.Complete(std::move(status));
}

// Retries.

bool ChannelImpl::IsRetriedByPolicy(const Call& call, const absl::Status& status) const {
  return !status.ok() && IsIdempotent(call) &&
         std::ranges::count(options_.retry.codes, status.code()) > 0;
}

bool ChannelImpl::HasRetriesLeft(const Call& call) const {
  return IsUnary(call) && call.retries < options_.retry.max_retries && !closed();
}

Duration ChannelImpl::PauseBeforeRetry(const Call& call) const {
  const RetryPolicy& policy = options_.retry;
  const int64_t factor = int64_t{1} << std::min<int>(call.retries, 30);
  return Jittered(std::min(policy.min_backoff * factor, policy.max_backoff));
}

void ChannelImpl::BackOff(Call& call, const Backend& backend, const absl::Status& why,
                          TimePoint until) {
  call.plain = false;
  call.stage = Call::Stage::kBackingOff;
  call.may_have_run |= MayHaveRun(why);
  call.failed_on = backend.hash();
  call.answer_metadata = {};
  ++call.retries;
  backing_off_.PushBack(call);
  until == TimePoint::min() ? Retry(call) : loop_->SetTimer(call.retry_timer, until);
}

void ChannelImpl::OnRetryTimer(Call& call) {
  call.stage == Call::Stage::kSent ? SendHedge(call) : Retry(call);
}

// No server may touch the attachments while another has them.
void ChannelImpl::Retry(Call& call) {
  if (call.extras != nullptr && call.extras->revoking > 0) {
    call.extras->on_revoked = [this, &call] {
      loop_->SetTimer(call.retry_timer, loop_->clock().Now());
    };
    return;
  }
  call.Unlink();
  CountQueued(1);
  Admit(call, Place::kFront);
}

// Hedges.

// A hedge never waits, because a queue shows that the servers have no capacity to spare.
void ChannelImpl::SendHedge(Call& call) {
  Backend& taken = Subchannel::Of(call).backend();
  const absl::StatusOr<Backend*> routed = balancer_.Route(call);
  if (!routed.ok() || !budget_.has_token() || queued_ > 0) return;
  Backend& backend = *routed != nullptr ? **routed : balancer_.PickAnother(taken);
  if (!backend.ready()) return;
  Call* const hedge = call.MakeHedge();
  if (hedge == nullptr) return;
  Subchannel& subchannel = *backend.CandidatesFor(call).front();
  ClientProtocol& connection = *subchannel.ready();
  const Bytes request = hedge->message.bytes();
  if (request.size() > connection.endpoint().max_message_size() ||
      !connection.CheckCall(*hedge).ok() || !connection.TrySend(*hedge, request)) {
    return hedge->Complete(absl::OkStatus());
  }
  budget_.TakeToken();
  call.may_have_run = true;
  ++backend.meter().For(*call.method).hedges;
  OnSent(*hedge, subchannel);
}

void ChannelImpl::AdoptAnswer(Call& hedge, const Subchannel& from, const absl::Status& status) {
  Call& call = *hedge.original;
  if (call.stage == Call::Stage::kRevoking) return;  // It has its outcome already.
  Withdraw(call, absl::StatusCode::kCancelled);
  std::swap(call.message, hedge.message);
  std::swap(call.answer_metadata, hedge.answer_metadata);
  Finish(call, from, status);
}

// The call keeps its failure in `status` until the hedge has ended.
bool ChannelImpl::TryAwaitHedge(Call& call, const absl::Status& failure) {
  if (call.hedge == nullptr || call.hedge->connection == nullptr) return false;
  call.status = failure;
  call.stage = Call::Stage::kBackingOff;
  backing_off_.PushBack(call);
  return true;
}

void ChannelImpl::EndHedge(Call& hedge) {
  if (Call& call = *hedge.original; call.stage == Call::Stage::kBackingOff && !call.status.ok()) {
    call.Unlink();
    call.Complete(call.status);
  }
  hedge.Complete(absl::OkStatus());
}

// A hedge that has left its connection is about to end anyway.
void ChannelImpl::CancelHedge(Call& hedge) {
  if (hedge.connection != nullptr) End(hedge, absl::CancelledError());
}

}  // namespace darpc::internal
