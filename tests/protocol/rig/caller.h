#pragma once

#include <deque>
#include <memory>
#include <string>

#include "src/protocol/client_endpoint.h"
#include "tests/protocol/rig/stage.h"

namespace darpc::internal::rig {

// Owns a real ClientEndpoint as a channel would, records what it reports, and holds it to the
// contract of its Owner.
class Caller final : private ClientEndpoint::Owner {
 public:
  enum class Fate { kQueued, kInFlight, kReplied, kFailed, kLost, kWithdrawn };

  struct Call : OutgoingCall {
    std::string request;
    Fate fate = Fate::kQueued;
    std::string reply;
    absl::Status status;
  };

  Caller(Stage& stage, std::unique_ptr<Link> link, const ClientEndpoint::Settings& settings);

  // Sends at once if it can, or else when there is room. The Call lives as long as the Caller.
  Call& Ask(std::string request = {}, TimePoint deadline = kNever,
            std::unique_ptr<CallExtras> extras = nullptr);

  // Does nothing unless the call is in flight.
  void Withdraw(Call& call);

  // Only until `gone`.
  ClientEndpoint& endpoint() { return *endpoint_; }

  std::deque<Call>& calls() { return calls_; }
  bool ready() const { return was_ready_ && retired_.ok(); }
  const absl::Status& retired() const { return retired_; }
  int offers_of_room() const { return offers_of_room_; }
  bool gone() const { return endpoint_ == nullptr; }

 private:
  void OnReply(OutgoingCall& call, Bytes message) override;
  void OnKeptReply(OutgoingCall& call, MessageBuffer message) override {
    OnReply(call, message.bytes());
  }
  void OnError(OutgoingCall& call, absl::Status status) override;
  void OnLost(OutgoingCall& call, absl::Status why) override;
  void OnRedirected(int core, Pass pass) override;
  void OnReady() override;
  void OnRoom() override;
  void OnRetired(const absl::Status& why) override;
  void OnGone(ClientEndpoint& endpoint) override;

  void SendQueued();
  Call& End(OutgoingCall& outgoing, Fate fate);

  Stage& stage_;
  std::deque<Call> calls_;
  size_t sent_ = 0;
  bool was_ready_ = false;
  int offers_of_room_ = 0;
  absl::Status retired_;
  std::unique_ptr<ClientEndpoint> endpoint_;
};

}  // namespace darpc::internal::rig
