#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "darpc/internal/message_buffer.h"
#include "darpc/internal/method.h"
#include "darpc/key.h"
#include "darpc/metadata.h"
#include "src/protocol/backpressure.h"
#include "src/protocol/endpoint_base.h"
#include "src/protocol/large_messages.h"

namespace darpc::internal {

class Stream;

// The state of a request that has metadata, attachments, a stream or a large message.
struct RequestExtras {
  Metadata metadata;
  std::vector<Offer> attachments;
  std::shared_ptr<Stream> stream;
  AccountedMessage large;  // It holds a message that came in pieces.
};

struct IncomingCall {
  Ticket ticket;
  MethodId method = {};
  TimePoint deadline = kNever;  // It is on this side's clock.
  Bytes message;                // It is valid only during `OnRequest`.
  Streaming streaming = Streaming::kNone;
  // It is null, or valid like `message`. The Owner may move from it.
  RequestExtras* extras = nullptr;
};

// These are the reasons for which a call that has arrived never starts.
absl::Status CancelledByCaller();
absl::Status ExpiredBeforeStart();

// The server's side of one connection, as its Session sees it. This class keeps the connection's
// state and its limits on calls and memory. A subclass for each protocol reads and writes the
// bytes. Its Owner owns it, and only the Loop's holder may call it.
class ServerProtocol {
 public:
  class Owner {
   public:
    // The Owner must answer, now or later, with `Welcome`, `Redirect` or `Close`.
    virtual void OnHello(std::string_view greeting, RedirectToken token) = 0;

    // Each request must be answered once, with `Reply`, `Fail` or `Refuse`, even after `OnGone`.
    virtual void OnRequest(const IncomingCall& call) = 0;
    virtual void OnCancel(Ticket ticket) = 0;

    // `congested` has turned false, after the Owner has seen it true.
    virtual void OnUncongested() {}

    // Reports each call of `Refuse`. The Owner may never have seen the request.
    virtual void OnRefused(MethodId /*method*/, absl::StatusCode /*code*/) {}

    // Only gRPC needs the next two. The first returns null if the server has no such method.
    virtual const Method* FindMethod(std::string_view /*name*/) { return nullptr; }
    virtual void OnUnauthenticatedCall(const absl::Status& /*why*/) {}

    // This runs once, when answers can no longer reach the client.
    virtual void OnClosing(const absl::Status& why) = 0;

    // The Link has closed. This runs once, as the last call, and may destroy the ServerProtocol.
    virtual void OnGone() = 0;

   protected:
    ~Owner() = default;
  };

  struct Settings {
    int queue_depth;
    int max_unfinished_calls;
    absl::Duration handshake_timeout;
    absl::Duration probe_interval;
    int core = 0;
    int cores = 1;
    int max_message_size = INT32_MAX;
    int64_t max_unfinished_bytes = INT64_MAX;
    int max_streams = kMaxQueueDepth;
    std::span<const Key> keys = {};  // The keys must outlive the connection.
    int max_waiting_calls = 0;       // The Owner may queue this many beyond `max_unfinished_calls`.
    std::shared_ptr<MemoryBudget> budget = std::make_shared<MemoryBudget>(SIZE_MAX / 2);
    std::span<const Key> tokens = {};  // They must outlive the connection.
    size_t grpc_window =
        0;  // It bounds the bytes that are still on their way when a client is paused.
  };

  enum class Ran : bool { kNo, kMaybe };

  virtual ~ServerProtocol() = default;

  EndpointBase& endpoint() const { return endpoint_; }

  // If this fails, the Owner is never called.
  virtual absl::Status Start() = 0;

  // Returns the key or token that the client proved before `OnHello`, or null if it needed none.
  const Key* key() const { return key_; }

  // Accepts the client. It does nothing if the connection is closing.
  virtual void Welcome() = 0;

  // Starting calls.

  // Says whether calls should wait to start, because too many bytes of replies are unsent.
  bool congested() { return has_sent_large_reply_ && CongestedSlow(); }
  bool has_sent_large_reply() const { return has_sent_large_reply_; }

  // Returns whether a handler may start, while `waiting` other calls have yet to. If it may not,
  // `WhyNotStart` gives the reason.
  bool MayStart(size_t waiting);
  absl::Status WhyNotStart() const;

  // Counts a large request against the connection's quota while its handler has it.
  absl::StatusOr<Quota::Share> TakeQuota(size_t size);

  // These count the memory of the small calls that the Owner keeps. The account learns of it only
  // in whole granules, so that most calls cost no atomic operation.
  void Charge(size_t bytes) {
    kept_bytes_ += bytes;
    if (kept_bytes_ >= kept_charge_.bytes() + MemoryAccount::kGranule) UpdateCharge();
  }
  void Refund(size_t bytes) {
    kept_bytes_ -= bytes;
    if (kept_bytes_ < kept_charge_.bytes()) UpdateCharge();
  }
  bool keeps_much() const { return kept_charge_.bytes() > 0; }
  virtual void PauseIfShortOfMemory() = 0;

  // Answering calls.

  // Returns false, and sends nothing, if the metadata has to go with the answer instead.
  virtual bool SendInitialMetadata(Ticket ticket, const Metadata& metadata) = 0;

  // Call these just before sending the answer that the metadata belongs to.
  virtual absl::Status CheckMetadata(const Metadata& metadata) const;
  virtual void SendMetadata(Ticket ticket, const Metadata& metadata) = 0;

  // Says whether a reply of this size is for `Reply`, and not for `ReplyLarge`.
  virtual bool IsSmallReply(size_t size) const = 0;

  // Returns an error if a reply of this size cannot be sent now. A small reply always can.
  absl::Status CheckReply(size_t size);

  // Returns where the `size` bytes of a small reply go, or null if nobody would read them.
  virtual std::byte* Reply(Ticket ticket, size_t size) = 0;
  void ReplyLarge(Ticket ticket, MessageBuffer message);
  virtual void Fail(Ticket ticket, const absl::Status& status, Ran ran) = 0;

  // Fails a call that no handler has seen, and tells the Owner.
  void Refuse(Ticket ticket, MethodId method, const absl::Status& why);

  // Any thread may call this.
  size_t unanswered() const { return unanswered_.get(); }

  // Closing.

  // Accepts no more requests, without telling the client.
  void StopAccepting() { accepting_ = false; }
  bool accepting() const { return accepting_; }
  bool closing() const { return state_ == State::kClosing; }

  // Says that no handler will see this request or any later one, so that `Close` can tell the
  // client.
  virtual void Unaccept(Ticket first) = 0;

  // Tells the client which requests were accepted. The connection closes once they are answered and
  // no grant is left.
  virtual void GoAway() = 0;

  // Sends `why`, and gives the client a moment to read everything and hang up first.
  virtual void Close(const absl::Status& why) = 0;

 protected:
  enum class State { kProving, kGreeting, kAdmitting, kServing, kDraining, kClosing };

  // This deadline marks a call that arrived too late.
  static constexpr TimePoint kExpired = TimePoint::min();

  static EndpointBase::Limits LimitsOf(const Settings& settings);
  static absl::Status ShuttingDown();

  ServerProtocol(EndpointBase& endpoint, const Settings& settings, Owner& owner);

  // These describe the answers that have been given and have not yet left.
  virtual size_t unsent_answers() const = 0;
  virtual size_t unsent_large_replies() const = 0;
  virtual bool holds_output() const = 0;

  virtual void SendLargeReply(Ticket ticket, AccountedMessage reply) = 0;

  // After this, the subclass calls `OnOutputSent` whenever it has sent something.
  virtual void WatchOutput() {}
  void OnOutputSent();

  // Counts the call, which must then be answered. Returns the reason to refuse it, if there is one.
  absl::Status Admit(const IncomingCall& call);
  void Refuse(const IncomingCall& call, const absl::Status& why) {
    Refuse(call.ticket, call.method, why);
  }

  // Passes the Owner a request that came in pieces, or refuses it.
  void DeliverLarge(IncomingCall call, RequestExtras extras,
                    absl::StatusOr<AccountedMessage> request);

  // A stream counts against the limit from `OpenStream` until its call is answered.
  std::shared_ptr<Stream> OpenStream(const IncomingCall& call);
  void CloseStream(Ticket ticket);
  size_t streams() const { return streams_.size(); }

  // The connection's timer bounds the handshake, then paces the probes, and then bounds the close.
  void AwaitHandshake() { SetTimer(settings_.handshake_timeout); }
  void EndHandshake() { timer_.Stop(); }
  void StartProbing();
  void Linger();

  // The subclass calls this when its Link has closed, before `Owner::OnGone`.
  void OnLinkClosed(const absl::Status& why);

  Owner& owner_;
  const Settings settings_;
  const size_t max_unanswered_;
  State state_ = State::kGreeting;
  bool accepting_ = true;
  Counter unanswered_;
  const Key* key_ = nullptr;
  std::shared_ptr<Backpressure> backpressure_;

 private:
  struct OpenedStream {
    std::shared_ptr<Stream> stream;
    // A client that has stopped sends no cancel.
    Timer deadline{[this] { OnDeadline(); }};
    void OnDeadline() const;
  };

  size_t unfinished() const { return unanswered() + unsent_answers() - streams(); }
  bool CongestedSlow();
  void UpdateCharge();
  void OnTimer();
  void OnClientSilent();
  void SetTimer(absl::Duration delay);

  EndpointBase& endpoint_;
  absl::node_hash_map<Ticket, OpenedStream> streams_;
  Quota of_handlers_{static_cast<size_t>(settings_.max_unfinished_bytes)};
  Quota of_unsent_replies_{static_cast<size_t>(settings_.max_unfinished_bytes)};
  size_t kept_bytes_ = 0;
  MemoryCharge kept_charge_{endpoint_.account(), 0};
  bool has_sent_large_reply_ = false;
  bool owner_saw_congestion_ = false;

  Timer timer_{[this] { OnTimer(); }};
  bool probing_ = false;
  uint64_t slots_at_last_probe_ = 0;
  absl::Duration silent_for_;
};

}  // namespace darpc::internal
