#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "darpc/channel.h"
#include "src/base/address.h"
#include "src/protocol/client_endpoint.h"
#include "src/transport/dial.h"

namespace darpc::internal {

class Call;
class ChannelImpl;
class TransferScheduler;

// Keeps one of a channel's addresses connected. It dials and greets the server, and after a failure
// it backs off and starts again. It belongs to the holder of the channel's Loop.
class Subchannel final : private ClientProtocol::Owner {
 public:
  using LinkMaker = std::function<LinkOrError(std::optional<int> core)>;

  Subchannel(ChannelImpl& channel, Address address, LinkMaker make_link)
      : channel_(channel), address_(std::move(address)), make_link_(std::move(make_link)) {}

  void Connect();

  // Cuts the back-off to its minimum, because a call is waiting.
  void ShortenBackoff();

  // `finished()` turns true once its connections have ended.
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
  void Complete(Call& call, absl::Status status);
  void OnReplySlow(Call& call, Bytes message);

  void OnReply(OutgoingCall& call, Bytes message) override;
  void OnBufferedReply(OutgoingCall& call, MessageBuffer message) override;
  void OnError(OutgoingCall& call, absl::Status status) override;
  void OnLost(OutgoingCall& call, absl::Status why) override;
  void OnRedirected(int core, RedirectToken token) override;
  void OnReady() override;
  void OnRoom() override;
  void OnRetired(const absl::Status& why) override;
  void OnGone(ClientProtocol& connection) override;

  ChannelImpl& channel_;
  const Address address_;
  const LinkMaker make_link_;  // Set only by a Sandbox.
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
