#include "src/protocol/client_protocol.h"

#include "src/base/errors.h"

namespace darpc::internal {
namespace {

// Silence is counted in checks, so time that the client spends paused does not count. The client
// gives up between 80% and 90% of the timeout after the server's last sign of life.
constexpr int kChecksPerTimeout = 10;
constexpr int kSilentChecksToGiveUp = 8;

}  // namespace

void ClientProtocol::Retire(const absl::Status& why) {
  AwaitDrain();
  if (std::exchange(state_, State::kRetired) != State::kRetired) owner_.OnRetired(why);
}

void ClientProtocol::Drain() {
  const absl::Status why = absl::UnavailableError("the server has left the channel's list");
  connecting() ? endpoint_.Abort(why) : Retire(why);
}

absl::Status ClientProtocol::OnLinkClosed(absl::Status why) {
  liveness_timer_.Stop();
  if (!connecting()) {
    const LinkInfo& link = endpoint_.link_info();
    const Traffic& traffic = endpoint_.traffic();
    why = WithMessage(why, Cat("the connection to ", link.peer.ToString(), " over ",
                               TransportName(link.transport), " is lost: ", why.message(), " (",
                               traffic.slots_sent.get(), " messages sent, ",
                               traffic.slots_received.get(), " received)"));
  }
  Retire(why);
  return absl::UnavailableError(why.message());
}

// A handler's error arrives unchanged. A refusal gets the method's name here, because the server
// may not know the name.
absl::Status ClientProtocol::Refusal(const OutgoingCall& call, const absl::Status& why) {
  return NotRun(Prefixed(call.method->name, why));
}

void ClientProtocol::ScheduleLivenessCheck() {
  signs_at_last_check_ = signs_of_life();
  Loop& loop = endpoint_.loop();
  loop.SetTimer(liveness_timer_, After(loop.clock().Now(), liveness_timeout_ / kChecksPerTimeout));
}

void ClientProtocol::CheckLiveness() {
  if (is_exhausted()) Retire(absl::UnavailableError("the connection has used up its tickets"));
  if (signs_of_life() != signs_at_last_check_) {
    silent_checks_ = 0;
    if (!awaits_server()) return;
  } else if (++silent_checks_ == kSilentChecksToGiveUp) {
    return endpoint_.Abort(WithCause(
        ConnectFailure::kTimedOut,
        absl::UnavailableError(Cat("the server answered no ping within the liveness timeout of ",
                                   absl::FormatDuration(liveness_timeout_)))));
  } else if (silent_checks_ == 1) {
    SendPing();
  }
  ScheduleLivenessCheck();
}

}  // namespace darpc::internal
