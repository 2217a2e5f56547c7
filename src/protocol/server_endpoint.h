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

// The state of a request that has metadata, attachments, a stream or a large message.
struct RequestExtras {
  Metadata metadata;
  std::vector<Offer> attachments;
  std::shared_ptr<Stream> stream;
  Quota::Share share;   // The Owner must keep this until it answers.
  MessageBuffer large;  // It holds a message that came in pieces or was postponed.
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

// The server's side of one connection. It runs the handshake, admits or refuses requests, and
// closes the connection. Its Owner owns it, and only the Loop's holder may call it.
class ServerEndpoint final : public Endpoint {
 public:
  class Owner {
   public:
    // An error rejects the client. The Owner may call `Redirect` instead.
    virtual absl::Status OnHello(std::string_view greeting, RedirectToken token) = 0;

    // Each request must be answered once, with `Reply`, `Fail` or `Refuse`, even after `OnGone`.
    virtual void OnRequest(const IncomingCall& call) = 0;
    virtual void OnCancel(Ticket ticket) = 0;

    // Reports each call of `Refuse`. The Owner may never have seen the request.
    virtual void OnRefused(MethodId /*method*/, absl::StatusCode /*code*/) {}

    // This runs once, when answers can no longer reach the client.
    virtual void OnClosing(const absl::Status& why) = 0;

    // The Link has closed. This runs once, as the last call, and may destroy the Endpoint.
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
    std::span<const Key> keys = {};  // The keys must outlive the Endpoint.
  };

  enum class Ran : bool { kNo, kMaybe };

  ServerEndpoint(Loop& loop, std::unique_ptr<Link> link, const Settings& settings, Owner& owner);

  // If this fails, the Owner is never called.
  absl::Status Start();

  // Sends the client to another core, and closes.
  void Redirect(int core, RedirectToken token);

  // Call this just before sending the answer that the metadata belongs to.
  void SendMetadata(Ticket ticket, const Metadata& metadata);

  // Returns an error if a reply of this size cannot be sent now. A small reply always can.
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

  // Any thread may call this.
  size_t unanswered() const { return unanswered_.get(); }

  // Returns the key that the client proved before `OnHello`, or null if the server has no keys.
  const Key* key() const { return key_; }

  // Accepts no more requests, without telling the client.
  void StopAccepting() { accepting_ = false; }
  bool accepting() const { return accepting_; }

  // Tells the client which requests were accepted. The connection closes once they are answered and
  // no grant is left.
  void GoAway();

  // Sends `why`, and gives the client a moment to read everything and hang up first.
  void Close(const absl::Status& why);

 private:
  enum class State { kProving, kGreeting, kServing, kDraining, kClosing };

  enum class RefusalReason { kNone, kTooManyCalls, kTooManyStreams, kExpired };

  struct Postponed {
    IncomingCall call;
    RequestExtras extras;
    bool cancelled = false;
  };

  // The resources that must be released when a call is answered.
  struct CallResources {
    OfferRange attachments;
    std::unique_ptr<Timer> stream_deadline;  // A client that has stopped sends no cancel.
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
