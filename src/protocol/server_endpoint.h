#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "darpc/internal/message_buffer.h"
#include "darpc/internal/method.h"
#include "src/protocol/endpoint.h"
#include "src/protocol/key_exchange.h"
#include "src/protocol/peer_clock.h"
#include "src/protocol/quota.h"

namespace darpc::internal {

class Stream;

// What only some requests have.
struct RequestExtras {
  Metadata metadata;
  std::vector<Offer> attachments;
  std::shared_ptr<Stream> stream;
  Quota::Share share;   // To be kept until the answer.
  MessageBuffer large;  // Holds the message, if that came in pieces or had to wait.
};

struct IncomingCall {
  Ticket ticket;
  MethodId method = {};
  TimePoint deadline = kNever;  // On this side's clock.
  Bytes message;                // Valid during `OnRequest`.
  Streaming streaming = Streaming::kNone;
  RequestExtras* extras = nullptr;  // The same, or null. The Owner may take them.
};

// The server's side of one connection: the handshake, which requests get in, and the ways to part.
class ServerEndpoint final : public Endpoint {
 public:
  class Owner {
   public:
    // An error rejects the client. The Owner may call `Redirect` instead.
    virtual absl::Status OnHello(std::string_view greeting, RedirectToken token) = 0;

    // Each request must be answered once, with `Reply`, `Fail` or `Refuse`, even after `OnGone`.
    virtual void OnRequest(const IncomingCall& call) = 0;
    virtual void OnCancel(Ticket ticket) = 0;

    // See `Refuse`. It may come in place of `OnRequest`.
    virtual void OnRefused(MethodId /*method*/, absl::StatusCode /*code*/) {}

    // No answer will reach the client any more. Once.
    virtual void OnClosing(const absl::Status& why) = 0;

    // The Link has closed. Once, last; the Endpoint may be destroyed in it.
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
    std::span<const Key> keys = {};  // They outlive the Endpoint.
  };

  enum class Ran : bool { kNo, kMaybe };

  ServerEndpoint(Loop& loop, std::unique_ptr<Link> link, const Settings& settings, Owner& owner);

  // After an error there are no calls to the Owner.
  absl::Status Start();

  // Sends the client to another core, and closes.
  void Redirect(int core, RedirectToken token);

  // Just before the answer that it goes with.
  void SendMetadata(Ticket ticket, const Metadata& metadata);

  // An error if a reply of that size cannot be sent now. A small one always can.
  absl::Status CheckReply(size_t size);

  // Returns where the `size` bytes go, or null if nobody would read them.
  [[gnu::always_inline]] std::byte* Reply(Ticket ticket, size_t size) {
    --unanswered_;
    if (!resources_.empty() || state_ == State::kClosing || !IsSmall(size)) [[unlikely]] {
      return ReplySlow(ticket, size);
    }
    return Write({FrameType::kReply, FrameHeader::kEnd, ticket}, size);
  }
  void Fail(Ticket ticket, const absl::Status& status, Ran ran);

  // Fails a call that no handler has seen, and tells the Owner.
  void Refuse(const IncomingCall& call, const absl::Status& why);

  // For any thread.
  size_t unanswered() const { return unanswered_.get(); }

  // The one that the client has proved, by the time of `OnHello`. Null if there are none.
  const Key* key() const { return key_; }

  // Lets no more requests in, without telling the client.
  void StopAccepting() { accepting_ = false; }
  bool accepting() const { return accepting_; }

  // Tells the client which requests got in, and closes once those are answered and no grant is
  // left.
  void GoAway();

  // Tells the client `why`, and gives it a moment to hang up first, so that it has read all that
  // was sent.
  void Close(const absl::Status& why);

 private:
  enum class State { kProving, kGreeting, kServing, kDraining, kClosing };

  // Why a request may not run.
  enum class RefusalReason { kNone, kTooManyCalls, kTooManyStreams, kExpired };

  struct Postponed {
    IncomingCall call;
    RequestExtras extras;
    bool cancelled = false;
  };

  // What the answer to a call has to end.
  struct CallResources {
    OfferRange attachments;
    std::unique_ptr<Timer> stream_deadline;  // A client that has stopped will send no cancel.
  };

  absl::Status OnFrame(const Frame& frame) override;
  void OnRoom() override;
  void OnEnded(absl::Status why) override;

  bool serving() const { return state_ == State::kServing || state_ == State::kDraining; }
  absl::Status OnFrameSlow(const Frame& frame);
  void OnKeyFrame(const Frame& frame);
  absl::Status OnHello(const Frame& frame);
  absl::Status OnRequest(const Frame& frame);
  TimePoint DeadlineOf(int64_t sent, Duration timeout);
  absl::Status OnRequestSlow(IncomingCall& call, const Frame& frame);
  absl::Status TakeAttachments(const IncomingCall& call, OfferRange range, RequestExtras& extras);
  void OpenStream(const IncomingCall& call, RequestExtras& extras);
  size_t unfinished();
  void Dispatch(const IncomingCall& call);
  void Postpone(const IncomingCall& call);
  bool congested();
  void DispatchPostponed();
  RefusalReason Admit(const IncomingCall& call);
  absl::Status AwaitPieces(const IncomingCall& head, RequestExtras extras);
  absl::Status RefuseUnadmitted(const IncomingCall& call, RefusalReason reason);
  void OnCancel(Ticket ticket);
  std::byte* ReplySlow(Ticket ticket, size_t size);
  void ReleaseResources(Ticket ticket);
  void OnTimer();
  void SetTimer(absl::Duration delay);

  Owner& owner_;
  const Settings settings_;
  State state_;
  KeyExchange key_exchange_;
  const Key* key_ = nullptr;
  bool accepting_ = true;
  Ticket last_accepted_;
  Counter unanswered_;
  absl::flat_hash_map<Ticket, CallResources> resources_;
  std::list<Postponed> postponed_;
  PeerClock peer_clock_;
  Timer timer_{[this] { OnTimer(); }};
  uint64_t slots_at_last_probe_ = 0;
};

}  // namespace darpc::internal
