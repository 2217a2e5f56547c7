#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "darpc/internal/message_buffer.h"
#include "darpc/internal/method.h"
#include "darpc/key.h"
#include "darpc/region.h"
#include "src/protocol/call_headers.h"
#include "src/protocol/endpoint_base.h"

namespace darpc::internal {

class ClientProtocol;
class WrappedMemoryGuard;
class Stream;

// The state of a call that has attachments, a stream or a large message.
struct CallExtras {
  std::vector<Attachment> attachments;
  std::shared_ptr<WrappedMemoryGuard> guard;  // It covers the attachments, and may be null.
  std::shared_ptr<Stream> stream;

  // The next two fields are valid while the call is in flight.
  OfferRange offers;
  bool answered = false;

  // A call leaves its connection at once, but revoking its attachments may take longer. The Owner
  // must keep these extras, and hold the outcome back, until this count is zero.
  size_t revoking = 0;
  Closure on_revoked;  // The Owner sets this to learn when `revoking` reaches zero.
};

// The part of a call that a ClientProtocol uses. The Owner owns it.
struct OutgoingCall {
  const Method* method = nullptr;
  std::unique_ptr<CallExtras> extras;  // The connection adds them if a message is large.

  // The next two fields are valid while the call is in flight.
  ClientProtocol* connection = nullptr;
  Ticket ticket;

  TimePoint deadline = kNever;
  Metadata metadata;
  Metadata answer_metadata;  // It is set before the Owner hears of the answer.
};

// Why a call has left its connection without an answer.
enum class Loss {
  kConnectionEnded,  // The connection broke, or the server closed it.
  kGoAway,           // The server began to go away before it accepted the call.
};

// The client's side of one connection, as its Subchannel sees it. This class keeps the connection's
// state and gives up on a silent server. A subclass for each protocol tracks the calls in flight,
// and reads and writes the bytes. Its Owner owns it, and only the Loop's holder may call it.
class ClientProtocol {
 public:
  // Each call that was sent and not withdrawn ends in exactly one of the first four methods. A call
  // with extras never ends in `OnReply`.
  class Owner {
   public:
    virtual void OnReply(OutgoingCall& call, Bytes message) = 0;
    virtual void OnBufferedReply(OutgoingCall& call, MessageBuffer message) = 0;
    virtual void OnError(OutgoingCall& call, absl::Status status) = 0;
    virtual void OnLost(OutgoingCall& call, absl::Status why, Loss loss) = 0;

    // The server sends the client to another core. This replaces `OnReady` and `OnRetired`.
    virtual void OnRedirected(int core, RedirectToken token) = 0;

    virtual void OnReady() = 0;
    virtual void OnRoom() = 0;

    // The connection will take no more calls. This runs once, before `OnLost` runs for any call.
    virtual void OnRetired(const absl::Status& why) = 0;

    // This runs once, as the last call. The Owner should now destroy the connection.
    virtual void OnGone(ClientProtocol& connection) = 0;

   protected:
    ~Owner() = default;
  };

  struct Settings {
    int queue_depth;
    absl::Duration liveness_timeout;
    int max_message_size = INT32_MAX;
    const Key* key = nullptr;  // The key must outlive the connection.
  };

  virtual ~ClientProtocol() = default;

  EndpointBase& endpoint() const { return endpoint_; }
  Owner& owner() const { return owner_; }

  // Says whether the server has yet to answer a ping.
  bool silent() const { return silent_checks_ > 0; }

  // If this fails, the Owner is never called. `greeting` must outlive the connection.
  virtual absl::Status Start(std::string_view greeting, RedirectToken token) = 0;

  int queue_depth() const { return static_cast<int>(queue_depth_); }
  virtual size_t free_capacity() const = 0;

  // Returns an error if the call has something that this connection cannot carry.
  virtual absl::Status CheckCall(const OutgoingCall& call) const = 0;

  // Puts the call in flight, or returns false if it must wait for `OnRoom`. `request` is within the
  // size limit, and must outlive the call. Call this only between `OnReady` and `OnRetired`.
  virtual bool TrySend(OutgoingCall& call, Bytes request) = 0;

  // Ends the call here, and sends the server a cancel. A reply that still arrives is dropped.
  virtual void Withdraw(OutgoingCall& call) = 0;

  // Takes no more calls, and closes once the calls and transfers under way have ended.
  void Drain();

 protected:
  enum class State { kProving, kGreeting, kReady, kRetired };

  ClientProtocol(EndpointBase& endpoint, const Settings& settings, Owner& owner)
      : owner_(owner),
        queue_depth_(settings.queue_depth),
        endpoint_(endpoint),
        liveness_timeout_(settings.liveness_timeout) {}

  // Returns a count that grows whenever the server shows that it is alive.
  virtual uint64_t signs_of_life() = 0;
  virtual bool awaits_server() = 0;
  virtual void SendPing() = 0;

  // Says whether the connection has used so many of its call numbers that it must be replaced.
  virtual bool is_exhausted() const = 0;

  // Has the subclass close the connection once it is retired and its calls have ended.
  virtual void AwaitDrain() = 0;

  // Checks that the server is alive, for as long as `awaits_server` is true.
  void WatchServer() {
    if (!liveness_timer_.is_set()) [[unlikely]] {
      ScheduleLivenessCheck();
    }
  }

  bool connecting() const { return state_ == State::kProving || state_ == State::kGreeting; }
  void Retire(const absl::Status& why);

  // The subclass calls this when its Link has closed. Returns the status for the calls in flight.
  absl::Status OnLinkClosed(absl::Status why);

  // Returns the status of a call that the server has refused before any handler saw it.
  static absl::Status Refusal(const OutgoingCall& call, const absl::Status& why);

  Owner& owner_;
  State state_ = State::kGreeting;
  size_t queue_depth_;

 private:
  void ScheduleLivenessCheck();
  void CheckLiveness();

  EndpointBase& endpoint_;
  const absl::Duration liveness_timeout_;
  Timer liveness_timer_{[this] { CheckLiveness(); }};
  uint64_t signs_at_last_check_ = 0;
  int silent_checks_ = 0;
};

}  // namespace darpc::internal
