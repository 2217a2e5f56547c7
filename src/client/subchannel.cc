#include "src/client/subchannel.h"

#include <algorithm>

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/base/random.h"
#include "src/client/call.h"
#include "src/client/channel_impl.h"
#include "src/protocol/bulk_state.h"
#include "src/protocol/grpc/client_endpoint.h"

namespace darpc::internal {
namespace {

absl::Duration Doubled(absl::Duration pause, const ChannelOptions& options) {
  return std::clamp(2 * pause, options.min_backoff, options.max_backoff);
}

}  // namespace

Subchannel::Subchannel(ChannelImpl& channel, Backend& backend, size_t index, Address address)
    : channel_(channel),
      backend_(backend),
      index_(index),
      address_(std::move(address)),
      breaker_(
          channel.loop(), [this] { return ready() == nullptr || ready()->silent(); },
          [this] { channel_.OnServersChanged(); }) {}

void Subchannel::Connect() {
  state_ = State::kConnecting;
  state_since_ = channel_.loop().clock().Now();
  tried_in_epoch_ = channel_.NextEpoch();
  redial_pause_ = {};
  token_ = RedirectToken::kNone;
  DialCore(channel_.options().server_core, channel_.options().connect_timeout);
}

void Subchannel::OnRedirected(int core, RedirectToken token) {
  timer_.Stop();
  current_ = nullptr;
  if (state_ == State::kClosed) return;
  DialAgain(core, token);
}

// Dials once more within the same try, with what is left of its timeout.
void Subchannel::DialAgain(std::optional<int> core, RedirectToken token) {
  token_ = token;
  const Duration spent = channel_.loop().clock().Now() - state_since_;
  DialCore(core, channel_.options().connect_timeout - absl::FromChrono(spent));
}

void Subchannel::DialCore(std::optional<int> core, absl::Duration timeout) {
  if (const ChannelImpl::LinkMaker& make_link = channel_.make_link()) {
    LinkOrError link = make_link(address_, core);
    return link.ok() ? OnDialled(Dialled{*std::move(link), {}}) : OnDialled(link.status());
  }
  dial_.emplace(
      address_, channel_.options().link, core, timeout, channel_.loop().shared_from_this(),
      [this](absl::StatusOr<Dialled> dialled) { OnDialled(std::move(dialled)); }, Transports(),
      has_tried_ || channel_.options().lazy ? Dial::Urgency::kBackground
                                            : Dial::Urgency::kBlocking);
}

std::unique_ptr<ClientProtocol> Subchannel::NewConnection(std::unique_ptr<Link> link) {
  const ChannelOptions& options = channel_.options();
  const ClientProtocol::Settings settings = {options.queue_depth, options.liveness_timeout,
                                             options.max_message_size,
                                             options.key.has_value() ? &*options.key : nullptr};
  Owner& owner = *this;
  if (protocol() == Protocol::kDarpc) {
    return std::make_unique<ClientEndpoint>(channel_.loop(), std::move(link), settings, owner);
  }
  const bool renamed = options.tls.has_value() && !options.tls->server_name.empty();
  const std::string authority =
      JoinHostPort(renamed ? options.tls->server_name : address_.host, address_.port);
  return std::make_unique<GrpcClientEndpoint>(
      channel_.loop(), std::move(link), settings,
      GrpcClientEndpoint::GrpcSettings{authority, options.token, options.gzip}, owner);
}

void Subchannel::OnDialled(absl::StatusOr<Dialled> dialled) {
  dial_.reset();
  absl::Status status = dialled.status();
  if (status.ok()) {
    const ChannelOptions& options = channel_.options();
    passed_over_ = std::move(dialled->passed_over);
    state_since_ += dialled->queued;
    std::unique_ptr<ClientProtocol> connection = NewConnection(std::move(dialled->link));
    connection->endpoint().CountBulkBytesIn(backend_.meter().bulk_bytes);
    status = connection->Start(options.greeting, token_);
    if (status.ok()) {
      current_ = connections_.emplace_back(std::move(connection)).get();
      return channel_.loop().SetTimer(timer_, After(state_since_, options.connect_timeout));
    }
  }
  if (TriesAgainAfter(status)) return;
  RecordFailure(Prefixed(Cat("cannot connect to ", address_.ToString()), status));
  BackOff();
}

void Subchannel::OnReady() {
  timer_.Stop();
  state_ = State::kReady;
  state_since_ = channel_.loop().clock().Now();
  has_tried_ = true;
  failure_ = absl::OkStatus();
  LogFallback();
  channel_.OnServersChanged();
}

// Logs only once, however often the channel reconnects over the same transport.
void Subchannel::LogFallback() {
  const Transport transport = current_->endpoint().link_info().transport;
  if (std::exchange(logged_transport_, transport) == transport || passed_over_.empty()) return;
  // rdma is what a client expects of any server on another host.
  Log(transport == Transport::kRdma ? LogLevel::kInfo : LogLevel::kWarning,
      Cat(address_.ToString(), ": using ", TransportName(transport), ", and not ", passed_over_));
}

void Subchannel::OnRetired(const absl::Status& why) {
  current_ = nullptr;
  if (state_ == State::kClosed) return;
  if (state_ == State::kConnecting) {
    if (TriesAgainAfter(why)) return;
    RecordFailure(Prefixed(Cat("cannot connect to ", address_.ToString()), why));
  } else {
    Log(LogLevel::kInfo, Cat(address_.ToString(), ": ", why.message()));
    // After a liveness timeout the queued calls fail now, rather than wait for a connect timeout
    // too.
    if (ConnectFailureOf(why) == ConnectFailure::kTimedOut) RecordFailure(why);
    if (channel_.loop().clock().Now() > After(state_since_, backoff_)) backoff_ = {};
  }
  BackOff();
}

// A server with too many unproven connections closes some of them, which is not a rejection. On
// verbs that can happen before this side's Link is ready. The pause doubles, because clients that
// return faster than a handshake takes would keep displacing each other.
bool Subchannel::TriesAgainAfter(const absl::Status& why) {
  const ChannelOptions& options = channel_.options();
  const bool hung_up = absl::IsUnavailable(why) && !ConnectFailureOf(why).has_value();
  if (!hung_up || !options.key.has_value()) return false;
  redial_pause_ = Doubled(redial_pause_, options);
  const TimePoint again = channel_.loop().clock().Now() + Jittered(redial_pause_);
  if (again >= After(state_since_, options.connect_timeout)) return false;
  channel_.loop().SetTimer(timer_, again);
  return true;
}

void Subchannel::RecordFailure(const absl::Status& why) {
  has_tried_ = true;
  failure_ = why;
  // A refusal describes only the moment when the try began, and a timeout all the time until now.
  const bool timed_out = ConnectFailureOf(why) == ConnectFailure::kTimedOut;
  failed_in_epoch_ = timed_out ? channel_.NextEpoch() : tried_in_epoch_;
}

void Subchannel::BackOff() {
  state_ = State::kBackingOff;
  state_since_ = channel_.loop().clock().Now();
  backoff_ = Doubled(backoff_, channel_.options());
  backoff_shortened_ = false;
  channel_.loop().SetTimer(timer_, state_since_ + Jittered(backoff_));
  channel_.discovery().LookUpSoon();
  channel_.OnServersChanged();
}

void Subchannel::ShortenBackoff() {
  if (state_ != State::kBackingOff || std::exchange(backoff_shortened_, true)) return;
  const TimePoint soonest = state_since_ + Jittered(channel_.options().min_backoff);
  channel_.loop().SetTimer(timer_, std::min(timer_.when(), soonest));
}

void Subchannel::OnTimer() {
  if (state_ == State::kBackingOff) return Connect();
  if (current_ == nullptr) return DialAgain(channel_.options().server_core, RedirectToken::kNone);
  current_->endpoint().Abort(WithCause(
      ConnectFailure::kTimedOut,
      absl::DeadlineExceededError(Cat("the server did not answer the greeting within ",
                                      absl::FormatDuration(channel_.options().connect_timeout)))));
}

void Subchannel::Drain() {
  state_ = State::kClosed;
  timer_.Stop();
  dial_.reset();
  if (current_ != nullptr) current_->Drain();
}

void Subchannel::Close() {
  state_ = State::kClosed;
  timer_.Stop();
  breaker_.Stop();
  dial_.reset();
  for (const auto& connection : connections_)
    connection->endpoint().Abort(absl::CancelledError("closed"));
}

void Subchannel::OnGone(ClientProtocol& connection) {
  std::erase_if(connections_, [&](const auto& owned) { return owned.get() == &connection; });
  channel_.OnEndpointGone();
}

TransferScheduler* Subchannel::FindTransfers(OfferId offer) const {
  for (const auto& connection : connections_) {
    ClientEndpoint* const endpoint = AsNative(connection.get());
    if (endpoint == nullptr || !endpoint->has_bulk()) continue;
    if (TransferScheduler& transfers = endpoint->bulk().transfers; transfers.Find(offer))
      return &transfers;
  }
  return nullptr;
}

ConnectionInfo Subchannel::info() const {
  const LinkInfo& link = current_->endpoint().link_info();
  const ClientEndpoint* const native = AsNative(current_);
  return {.transport = link.transport,
          .peer = link.peer,
          .queue_depth = current_->queue_depth(),
          .max_message_size = static_cast<int>(current_->endpoint().max_message_size()),
          .passed_over = passed_over_,
          .server_core = native != nullptr ? native->server_core() : 0,
          .server_cores = native != nullptr ? native->server_cores() : 1,
          .slot_size = native != nullptr ? static_cast<int>(link.slot_size) : 0,
          .traffic_class = link.traffic_class,
          .protocol = link.protocol,
          .encrypted = link.encrypted};
}

void Subchannel::OnReply(OutgoingCall& call, Bytes message) {
  breaker_.OnUntimedAnswer();
  auto& answered = static_cast<Call&>(call);
  if (!answered.plain || !IsShort(message) || message.size() > answered.message.capacity()) {
    return OnReplySlow(answered, message);
  }
  answered.CompletePlainCall(message);
}

[[gnu::noinline]] void Subchannel::OnReplySlow(Call& call, Bytes message) {
  if (call.plain) return call.CompletePlainCall(message);
  CopyShort(message, call.message.Reset(message.size()));
  channel_.OnAnswer(call, *this, absl::OkStatus());
}

void Subchannel::OnBufferedReply(OutgoingCall& call, MessageBuffer message) {
  static_cast<Call&>(call).message = std::move(message);
  channel_.OnAnswer(static_cast<Call&>(call), *this, absl::OkStatus());
}

void Subchannel::OnError(OutgoingCall& call, absl::Status status) {
  channel_.OnAnswer(static_cast<Call&>(call), *this, std::move(status));
}

void Subchannel::OnLost(OutgoingCall& call, absl::Status why, Loss loss) {
  channel_.OnLost(static_cast<Call&>(call), backend_, why, loss);
}

void Subchannel::OnRoom() { channel_.SendQueued(backend_); }

}  // namespace darpc::internal
