#include "tests/protocol/rig/caller.h"

#include <utility>

#include "tests/protocol/rig/frames.h"

namespace darpc::internal::rig {

Caller::Caller(Stage& stage, std::unique_ptr<Link> link, const ClientEndpoint::Settings& settings)
    : stage_(stage),
      endpoint_(std::make_unique<ClientEndpoint>(stage.loop(), std::move(link), settings,
                                                 static_cast<Owner&>(*this))) {}

Caller::Call& Caller::Ask(std::string request, TimePoint deadline,
                          std::unique_ptr<CallExtras> extras) {
  Call& call = calls_.emplace_back();
  call.method = extras != nullptr && extras->stream != nullptr ? &kStreamingMethod : &kMethod;
  call.extras = std::move(extras);
  call.deadline = deadline;
  call.request = std::move(request);
  SendQueued();
  return call;
}

void Caller::SendQueued() {
  for (; ready() && sent_ < calls_.size(); ++sent_) {
    Call& call = calls_[sent_];
    if (!endpoint_->TrySend(call, AsBytes(call.request))) return;
    call.fate = Fate::kInFlight;
    stage_.Require(std::cmp_less_equal(endpoint_->free_places(), endpoint_->queue_depth()),
                   "the calls in flight stay within the queue depth");
  }
}

void Caller::Withdraw(Call& call) {
  if (call.fate != Fate::kInFlight) return;
  endpoint_->Withdraw(call);
  End(call, Fate::kWithdrawn);
}

Caller::Call& Caller::End(OutgoingCall& outgoing, Fate fate) {
  auto& call = static_cast<Call&>(outgoing);
  stage_.Require(std::exchange(call.fate, fate) == Fate::kInFlight, "a call ends only once");
  stage_.Require(call.endpoint == nullptr, "a call that has ended has no Endpoint");
  return call;
}

void Caller::OnReply(OutgoingCall& call, Bytes message) {
  End(call, Fate::kReplied).reply = AsText(message);
}

void Caller::OnError(OutgoingCall& call, absl::Status status) {
  stage_.Require(!status.ok(), "a call fails with an error");
  End(call, Fate::kFailed).status = std::move(status);
}

void Caller::OnLost(OutgoingCall& call, absl::Status why) {
  stage_.Require(!retired_.ok(), "an Endpoint retires before it loses calls");
  stage_.Require(absl::IsUnavailable(why), "a lost call is UNAVAILABLE");
  End(call, Fate::kLost).status = std::move(why);
}

void Caller::OnRedirected(int core, Pass /*pass*/) {
  stage_.Require(!was_ready_ && retired_.ok(), "an Endpoint is redirected before all else");
  retired_ = absl::UnavailableError("redirected to core " + std::to_string(core));
}

void Caller::OnReady() {
  stage_.Require(!was_ready_ && retired_.ok(), "an Endpoint is ready once, before it retires");
  was_ready_ = true;
}

void Caller::OnRoom() {
  stage_.Require(ready(), "only a ready Endpoint offers room");
  ++offers_of_room_;
  SendQueued();
}

void Caller::OnRetired(const absl::Status& why) {
  stage_.Require(retired_.ok() && !why.ok(), "an Endpoint retires once, with an error");
  retired_ = why;
}

void Caller::OnGone(ClientEndpoint&) {
  stage_.Require(!retired_.ok(), "an Endpoint retires before it is gone");
  for (const Call& call : calls_) {
    stage_.Require(call.fate != Fate::kInFlight, "every call ends before its Endpoint is gone");
  }
  endpoint_.reset();
}

}  // namespace darpc::internal::rig
