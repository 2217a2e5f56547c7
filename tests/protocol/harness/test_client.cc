#include "tests/protocol/harness/test_client.h"

#include <utility>

#include "tests/protocol/harness/frames.h"

namespace darpc::internal::harness {

TestClient::TestClient(TestEnv& env, std::unique_ptr<Link> link,
                       const ClientEndpoint::Settings& settings)
    : env_(env),
      endpoint_(std::make_unique<ClientEndpoint>(env.loop(), std::move(link), settings,
                                                 static_cast<Owner&>(*this))) {}

TestClient::Call& TestClient::StartCall(std::string request, TimePoint deadline,
                                        std::unique_ptr<CallExtras> extras) {
  Call& call = calls_.emplace_back();
  call.method = extras != nullptr && extras->stream != nullptr ? &kStreamingMethod : &kMethod;
  call.extras = std::move(extras);
  call.deadline = deadline;
  call.request = std::move(request);
  SendQueued();
  return call;
}

void TestClient::SendQueued() {
  for (; ready() && sent_ < calls_.size(); ++sent_) {
    Call& call = calls_[sent_];
    if (!endpoint_->TrySend(call, AsBytes(call.request))) return;
    call.state = CallState::kInFlight;
    env_.Require(std::cmp_less_equal(endpoint_->free_capacity(), endpoint_->queue_depth()),
                 "the calls in flight stay within the queue depth");
  }
}

void TestClient::Withdraw(Call& call) {
  if (call.state != CallState::kInFlight) return;
  endpoint_->Withdraw(call);
  End(call, CallState::kWithdrawn);
}

TestClient::Call& TestClient::End(OutgoingCall& outgoing, CallState state) {
  auto& call = static_cast<Call&>(outgoing);
  env_.Require(std::exchange(call.state, state) == CallState::kInFlight, "a call ends only once");
  env_.Require(call.connection == nullptr, "a call that has ended has no Endpoint");
  return call;
}

void TestClient::OnReply(OutgoingCall& call, Bytes message) {
  End(call, CallState::kReplied).reply = AsText(message);
}

void TestClient::OnError(OutgoingCall& call, absl::Status status) {
  env_.Require(!status.ok(), "a call fails with an error");
  End(call, CallState::kFailed).status = std::move(status);
}

void TestClient::OnLost(OutgoingCall& call, absl::Status why, Loss /*loss*/) {
  env_.Require(!retired_.ok(), "an Endpoint retires before it loses calls");
  env_.Require(absl::IsUnavailable(why), "a lost call is UNAVAILABLE");
  End(call, CallState::kLost).status = std::move(why);
}

void TestClient::OnRedirected(int core, RedirectToken /*token*/) {
  env_.Require(!was_ready_ && retired_.ok(), "an Endpoint is redirected before all else");
  retired_ = absl::UnavailableError("redirected to core " + std::to_string(core));
}

void TestClient::OnReady() {
  env_.Require(!was_ready_ && retired_.ok(), "an Endpoint is ready once, before it retires");
  was_ready_ = true;
}

void TestClient::OnRoom() {
  env_.Require(ready(), "only a ready Endpoint offers room");
  ++on_room_calls_;
  SendQueued();
}

void TestClient::OnRetired(const absl::Status& why) {
  env_.Require(retired_.ok() && !why.ok(), "an Endpoint retires once, with an error");
  retired_ = why;
}

void TestClient::OnGone(ClientProtocol&) {
  env_.Require(!retired_.ok(), "an Endpoint retires before it is gone");
  for (const Call& call : calls_) {
    env_.Require(call.state != CallState::kInFlight, "every call ends before its Endpoint is gone");
  }
  endpoint_.reset();
}

}  // namespace darpc::internal::harness
