#pragma once

#include <deque>
#include <memory>
#include <string>

#include "src/protocol/client_endpoint.h"
#include "tests/protocol/harness/test_env.h"

namespace darpc::internal::harness {

// Owns a real ClientEndpoint as a channel would, records what it reports, and checks that it keeps
// the contract of ClientEndpoint::Owner.
class TestClient final : private ClientEndpoint::Owner {
 public:
  enum class CallState { kQueued, kInFlight, kReplied, kFailed, kLost, kWithdrawn };

  struct Call : OutgoingCall {
    std::string request;
    CallState state = CallState::kQueued;
    std::string reply;
    absl::Status status;
  };

  TestClient(TestEnv& env, std::unique_ptr<Link> link, const ClientEndpoint::Settings& settings);

  // Sends the request as soon as there is room. The Call lives as long as the TestClient.
  Call& StartCall(std::string request = {}, TimePoint deadline = kNever,
                  std::unique_ptr<CallExtras> extras = nullptr);

  // Does nothing unless the call is in flight.
  void Withdraw(Call& call);

  // Call this only while `gone` is false.
  ClientEndpoint& endpoint() { return *endpoint_; }

  std::deque<Call>& calls() { return calls_; }
  bool ready() const { return was_ready_ && retired_.ok(); }
  const absl::Status& retired() const { return retired_; }
  int on_room_calls() const { return on_room_calls_; }
  bool gone() const { return endpoint_ == nullptr; }

 private:
  void OnReply(OutgoingCall& call, Bytes message) override;
  void OnBufferedReply(OutgoingCall& call, MessageBuffer message) override {
    OnReply(call, message.bytes());
  }
  void OnError(OutgoingCall& call, absl::Status status) override;
  void OnLost(OutgoingCall& call, absl::Status why, Loss loss) override;
  void OnRedirected(int core, RedirectToken token) override;
  void OnReady() override;
  void OnRoom() override;
  void OnRetired(const absl::Status& why) override;
  void OnGone(ClientProtocol& connection) override;

  void SendQueued();
  Call& End(OutgoingCall& outgoing, CallState state);

  TestEnv& env_;
  std::deque<Call> calls_;
  size_t sent_ = 0;
  bool was_ready_ = false;
  int on_room_calls_ = 0;
  absl::Status retired_;
  std::unique_ptr<ClientEndpoint> endpoint_;
};

}  // namespace darpc::internal::harness
