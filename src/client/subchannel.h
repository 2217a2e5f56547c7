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

class ChannelImpl;
class Transfers;

// Keeps one of a channel's addresses connected: dials, shakes hands, and after a failure or a loss
// pauses and starts over. It belongs to the channel's Loop.
class Subchannel final : private ClientEndpoint::Owner {
 public:
  using LinkMaker = std::function<LinkOrError(std::optional<int> core)>;

  Subchannel(ChannelImpl& channel, Address address, LinkMaker make_link)
      : channel_(channel), address_(std::move(address)), make_link_(std::move(make_link)) {}

  void Connect();

  // Cuts the pause short, for a call that is waiting.
  void Hurry();

  // `finished()` turns true once its connections have ended.
  void Close();
  bool finished() const { return endpoints_.empty(); }

  // Null unless it takes calls.
  ClientEndpoint* ready() const { return state_ == State::kReady ? current_ : nullptr; }
  ConnectionInfo info() const;

  // Those of the connection on which the server has made `offer`, or null.
  Transfers* FindTransfers(OfferId offer) const;

  bool on_first_try() const { return state_ == State::kConnecting && !has_tried_; }

  // Why the last try failed. OK if it succeeded, even if that connection has since ended.
  const absl::Status& failure() const { return failure_; }

  // Whether a try has failed that says something about the time since `epoch` began.
  bool FailedSince(uint64_t epoch) const { return !failure_.ok() && failed_in_epoch_ > epoch; }

 private:
  enum class State { kConnecting, kReady, kPausing, kClosed };

  void DialCore(std::optional<int> core, absl::Duration timeout);
  void DialAgain(std::optional<int> core, RedirectToken token);
  void LogFallback();
  void OnDialled(absl::StatusOr<Dialled> dialled);
  void OnTimer();
  bool TriesAgainAfter(const absl::Status& why);
  void RecordFailure(const absl::Status& why);
  void Pause();

  void OnReply(OutgoingCall& call, Bytes message) override;
  void OnBufferedReply(OutgoingCall& call, MessageBuffer message) override;
  void OnError(OutgoingCall& call, absl::Status status) override;
  void OnLost(OutgoingCall& call, absl::Status why) override;
  void OnRedirected(int core, RedirectToken token) override;
  void OnReady() override;
  void OnRoom() override;
  void OnRetired(const absl::Status& why) override;
  void OnGone(ClientEndpoint& endpoint) override;

  ChannelImpl& channel_;
  const Address address_;
  const LinkMaker make_link_;  // Null but in a test.
  State state_ = State::kConnecting;
  TimePoint state_since_;
  Timer timer_{[this] { OnTimer(); }};  // Ends the handshake or a pause.
  absl::Duration backoff_;              // Zero after a connection that lasted.
  bool hurried_ = false;

  std::optional<Dial> dial_;
  std::vector<std::unique_ptr<ClientEndpoint>> endpoints_;  // Retired ones finish their calls.
  ClientEndpoint* current_ = nullptr;
  RedirectToken token_ = RedirectToken::kNone;  // For the hello of this try.
  std::string passed_over_;
  std::optional<Transport> logged_transport_;

  bool has_tried_ = false;
  absl::Status failure_;
  uint64_t tried_in_epoch_ = 0;
  uint64_t failed_in_epoch_ = 0;
};

}  // namespace darpc::internal
