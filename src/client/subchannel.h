#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "darpc/channel.h"
#include "src/base/address.h"
#include "src/client/circuit_breaker.h"
#include "src/protocol/client_endpoint.h"
#include "src/transport/dial.h"

namespace darpc::internal {

class Backend;
class Call;
class ChannelImpl;
class TransferScheduler;

// Keeps one connection to a server open. It dials and greets the server, and after a failure
// it backs off and starts again. It belongs to the holder of the channel's Loop.
class Subchannel final : private ClientProtocol::Owner {
 public:
  Subchannel(ChannelImpl& channel, Backend& backend, size_t index, Address address);

  // The call must be in flight.
  static Subchannel& Of(const OutgoingCall& call) {
    return static_cast<Subchannel&>(call.connection->owner());
  }

  Backend& backend() const { return backend_; }
  size_t index() const { return index_; }
  CircuitBreaker& breaker() { return breaker_; }
  bool set_aside() const { return breaker_.state() == CircuitBreaker::State::kOpen; }

  void Connect();

  // Cuts the back-off to its minimum, because a call is waiting.
  void ShortenBackoff();

  // After either, `finished` turns true once its connections have ended. `Drain` lets them finish
  // their calls and transfers first.
  void Drain();
  void Close();
  bool finished() const { return connections_.empty(); }

  Protocol protocol() const { return address_.protocol; }

  // Returns the connection that takes calls now, or null. The second is also null for gRPC.
  ClientProtocol* ready() const { return state_ == State::kReady ? current_ : nullptr; }
  ClientEndpoint* ready_native() const { return AsNative(ready()); }
  ConnectionInfo info() const;

  // Returns the transfers of the connection on which the server has made `offer`, or null.
  TransferScheduler* FindTransfers(OfferId offer) const;

  bool on_first_try() const { return state_ == State::kConnecting && !has_tried_; }

  // Why the last try failed. OK if it succeeded, even if that connection has since ended.
  const absl::Status& failure() const { return failure_; }

  // Whether the server has been found unreachable since `epoch` began.
  bool FailedSince(uint64_t epoch) const { return !failure_.ok() && failed_in_epoch_ > epoch; }

 private:
  enum class State { kConnecting, kReady, kBackingOff, kClosed };

  ClientEndpoint* AsNative(ClientProtocol* connection) const {
    return protocol() == Protocol::kDarpc ? static_cast<ClientEndpoint*>(connection) : nullptr;
  }
  std::unique_ptr<ClientProtocol> NewConnection(std::unique_ptr<Link> link);
  void DialCore(std::optional<int> core, absl::Duration timeout);
  void DialAgain(std::optional<int> core, RedirectToken token);
  void LogFallback();
  void OnDialled(absl::StatusOr<Dialled> dialled);
  void OnTimer();
  bool TriesAgainAfter(const absl::Status& why);
  void RecordFailure(const absl::Status& why);
  void BackOff();
  void OnReplySlow(Call& call, Bytes message);

  void OnReply(OutgoingCall& call, Bytes message) override;
  void OnBufferedReply(OutgoingCall& call, MessageBuffer message) override;
  void OnError(OutgoingCall& call, absl::Status status) override;
  void OnLost(OutgoingCall& call, absl::Status why, Loss loss) override;
  void OnRedirected(int core, RedirectToken token) override;
  void OnReady() override;
  void OnRoom() override;
  void OnRetired(const absl::Status& why) override;
  void OnGone(ClientProtocol& connection) override;

  ChannelImpl& channel_;
  Backend& backend_;
  const size_t index_;
  const Address address_;
  CircuitBreaker breaker_;
  State state_ = State::kConnecting;
  TimePoint state_since_;
  Timer timer_{[this] { OnTimer(); }};  // Ends the handshake or a back-off.
  absl::Duration backoff_;              // A connection that lasts resets it.
  bool backoff_shortened_ = false;
  absl::Duration redial_pause_;  // It separates the dials of one try.

  std::optional<Dial> dial_;
  std::vector<std::unique_ptr<ClientProtocol>> connections_;  // Retired ones finish their calls.
  ClientProtocol* current_ = nullptr;
  RedirectToken token_ = RedirectToken::kNone;  // For the hello of this try.
  std::string passed_over_;
  std::optional<Transport> logged_transport_;

  bool has_tried_ = false;
  absl::Status failure_;
  uint64_t tried_in_epoch_ = 0;
  uint64_t failed_in_epoch_ = 0;
};

}  // namespace darpc::internal
