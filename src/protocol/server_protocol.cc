#include "src/protocol/server_protocol.h"

#include "src/base/errors.h"
#include "src/protocol/call_headers.h"
#include "src/protocol/message.h"
#include "src/protocol/stream.h"

namespace darpc::internal {
namespace {

constexpr absl::Duration kLinger = absl::Milliseconds(500);

// A server that is short of memory keeps replies for this long for a client that reads none of
// them.
constexpr absl::Duration kLongestUnread = absl::Seconds(5);

// Refusals wait in the backlog too. Only a client that keeps sending and never reads can pile up
// this many beyond its queue depth.
constexpr size_t kMaxUnreadRefusals = 65536;

constexpr size_t kQuotasForDeferred = 4;

absl::Status AtLimit(int limit, std::string_view what, std::string_view option) {
  return absl::ResourceExhaustedError(
      Cat("the server has ", limit, " ", what, " of this connection, its limit (", option, ")"));
}

}  // namespace

absl::Status CancelledByCaller() { return absl::CancelledError("the caller gave up"); }

absl::Status ExpiredBeforeStart() {
  return absl::DeadlineExceededError("the deadline passed before the handler's turn");
}

absl::Status ServerProtocol::ShuttingDown() {
  return absl::UnavailableError("the server is shutting down");
}

EndpointBase::Limits ServerProtocol::LimitsOf(const Settings& settings) {
  return {static_cast<size_t>(settings.max_message_size),
          static_cast<size_t>(settings.max_unfinished_bytes),
          std::make_shared<MemoryAccount>(settings.budget, settings.core)};
}

ServerProtocol::ServerProtocol(EndpointBase& endpoint, const Settings& settings, Owner& owner)
    : owner_(owner),
      settings_(settings),
      max_unanswered_(settings.max_unfinished_calls + settings.max_waiting_calls),
      endpoint_(endpoint) {}

// Requests.

absl::Status ServerProtocol::Admit(const IncomingCall& call) {
  const bool at_limit = unfinished() >= max_unanswered_;
  ++unanswered_;
  if (call.streaming != Streaming::kNone) {
    if (std::cmp_greater_equal(streams(), settings_.max_streams)) {
      return AtLimit(settings_.max_streams, "streams", "max_streams");
    }
  } else if (at_limit) {
    return WhyNotStart();
  }
  return call.deadline == kExpired ? ExpiredBeforeStart() : absl::OkStatus();
}

void ServerProtocol::Refuse(Ticket ticket, MethodId method, const absl::Status& why) {
  owner_.OnRefused(method, why.code());
  Fail(ticket, why, Ran::kNo);
  if (unfinished() > max_unanswered_ + kMaxUnreadRefusals + 1) {
    endpoint_.Abort(absl::ResourceExhaustedError("the client does not read its replies"));
  }
}

void ServerProtocol::DeliverLarge(IncomingCall call, RequestExtras extras,
                                  absl::StatusOr<AccountedMessage> request) {
  if (request.ok() && call.deadline <= endpoint_.loop().clock().Now())
    request = ExpiredBeforeStart();
  if (!request.ok()) return Refuse(call, request.status());
  extras.large = *std::move(request);
  extras.large.share = {};  // While it waits for its handler, only the server's budget bounds it.
  call.message = extras.large.message.bytes();
  call.extras = &extras;
  owner_.OnRequest(call);
}

std::shared_ptr<Stream> ServerProtocol::OpenStream(const IncomingCall& call) {
  Loop& loop = endpoint_.loop();
  OpenedStream& opened = streams_[call.ticket];
  opened.stream = std::make_shared<Stream>(loop.shared_from_this(), endpoint_.max_message_size(),
                                           Side::kServer, call.streaming);
  if (call.deadline != kNever) loop.SetTimer(opened.deadline, call.deadline);
  return opened.stream;
}

void ServerProtocol::OpenedStream::OnDeadline() const {
  stream->End(absl::DeadlineExceededError("the call's deadline has passed"));
}

void ServerProtocol::CloseStream(Ticket ticket) {
  if (const auto opened = streams_.extract(ticket)) {
    opened.mapped().stream->End(absl::CancelledError("the call has been answered"));
  }
}

// Starting calls.

// A single reply never holds a call up, however large it is.
bool ServerProtocol::CongestedSlow() {
  owner_saw_congestion_ = unsent_large_replies() > 1 &&
                          (of_unsent_replies_.spent() || endpoint_.account()->ShouldWait());
  if (owner_saw_congestion_) WatchOutput();
  return owner_saw_congestion_;
}

void ServerProtocol::OnOutputSent() {
  if (backpressure_ != nullptr && !closing()) backpressure_->Advance();
  if (owner_saw_congestion_ && !CongestedSlow()) owner_.OnUncongested();
}

// Streams that wait are not among the unfinished calls, so this errs towards letting a call start.
bool ServerProtocol::MayStart(size_t waiting) {
  return unfinished() <= settings_.max_unfinished_calls + waiting;
}

absl::Status ServerProtocol::WhyNotStart() const {
  return AtLimit(settings_.max_unfinished_calls, "unfinished calls", "max_unfinished_calls");
}

absl::StatusOr<Quota::Share> ServerProtocol::TakeQuota(size_t size) {
  if (of_handlers_.spent()) return QuotaSpent("requests", of_handlers_.limit());
  return of_handlers_.Take(size);
}

void ServerProtocol::UpdateCharge() {
  const bool grows = kept_bytes_ > kept_charge_.bytes();
  kept_charge_.Resize(kept_bytes_ - kept_bytes_ % MemoryAccount::kGranule);
  if (grows) PauseIfShortOfMemory();
}

// Answers.

absl::Status ServerProtocol::CheckMetadata(const Metadata& metadata) const {
  return CheckSize("the reply's metadata", metadata);
}

absl::Status ServerProtocol::CheckReply(size_t size) {
  if (IsSmallReply(size)) return absl::OkStatus();
  const size_t limit = endpoint_.max_message_size();
  if (size > limit) return TooLarge("the reply", size, limit);
  // Calls that were deferred before the congestion may still be answered, up to a higher limit.
  const bool several = unsent_large_replies() > 1;
  if (several && of_unsent_replies_.spent(kQuotasForDeferred)) {
    return QuotaSpent("replies", of_unsent_replies_.limit());
  }
  // The connection's requests do not count against its replies, since answering is what frees them.
  return endpoint_.account()->CheckShare(size, several ? of_unsent_replies_.used() : 0);
}

void ServerProtocol::ReplyLarge(Ticket ticket, MessageBuffer message) {
  has_sent_large_reply_ = true;
  const size_t size = message.bytes().size();
  SendLargeReply(ticket,
                 {std::move(message), of_unsent_replies_.Take(size), {endpoint_.account(), size}});
}

// The timer.

void ServerProtocol::StartProbing() {
  probing_ = true;
  SetTimer(settings_.probe_interval);
}

void ServerProtocol::Linger() { SetTimer(kLinger); }

void ServerProtocol::OnLinkClosed(const absl::Status& why) {
  timer_.Stop();
  if (std::exchange(state_, State::kClosing) != State::kClosing) owner_.OnClosing(why);
  if (backpressure_ != nullptr) backpressure_->End();
}

void ServerProtocol::OnTimer() {
  if (closing()) return endpoint_.Abort(absl::UnavailableError("the client did not hang up"));
  if (!probing_) {
    return endpoint_.Abort(absl::DeadlineExceededError("the client did not greet in time"));
  }
  const uint64_t slots = endpoint_.traffic().slots_received.get();
  if (std::exchange(slots_at_last_probe_, slots) == slots) {
    OnClientSilent();
  } else {
    silent_for_ = absl::ZeroDuration();
  }
  SetTimer(settings_.probe_interval);
}

void ServerProtocol::OnClientSilent() {
  silent_for_ += settings_.probe_interval;
  const MemoryAccount& account = *endpoint_.account();
  if (holds_output() && !account.holds_little() && silent_for_ >= kLongestUnread &&
      account.budget().is_short()) {
    return endpoint_.Abort(absl::ResourceExhaustedError(
        "the client stopped reading while the server was short of memory (memory_budget)"));
  }
  endpoint_.link().Probe();  // An idle client may not be polling, so it cannot be pinged.
}

void ServerProtocol::SetTimer(absl::Duration delay) {
  Loop& loop = endpoint_.loop();
  loop.SetTimer(timer_, After(loop.clock().Now(), delay));
}

}  // namespace darpc::internal
