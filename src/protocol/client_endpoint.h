#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "darpc/internal/message_buffer.h"
#include "darpc/internal/method.h"
#include "darpc/region.h"
#include "src/protocol/endpoint.h"
#include "src/protocol/key_exchange.h"
#include "src/protocol/tickets.h"

namespace darpc::internal {

class ClientEndpoint;
class CopyGuard;
class Stream;

// What only some calls have.
struct CallExtras {
  std::vector<Attachment> attachments;
  std::shared_ptr<CopyGuard> guard;  // Of the attachments. May be null.
  std::shared_ptr<Stream> stream;

  // While it is in flight.
  OfferRange offers;
  bool answered = false;

  // A call leaves its Endpoint at once, but taking its attachments back may take longer. The Owner
  // must keep these extras, and hold the outcome back, until the count is zero.
  size_t revoking = 0;
  Closure on_revoked;  // The Owner's, if it waits.
};

// A call, as far as an Endpoint has to know it.
struct OutgoingCall {
  const Method* method = nullptr;
  TimePoint deadline = kNever;
  Metadata metadata;
  Metadata answer_metadata;            // Set before the Owner hears of the answer.
  std::unique_ptr<CallExtras> extras;  // The Endpoint adds them if a message is large.

  // While it is in flight.
  ClientEndpoint* endpoint = nullptr;
  Ticket ticket;
};

// The client's side of one connection: the handshake, the calls in flight, and the pings by which
// it judges the server.
class ClientEndpoint final : public Endpoint {
 public:
  // Each call that was sent and not withdrawn comes back through exactly one of the first four.
  class Owner {
   public:
    virtual void OnReply(OutgoingCall& call, Bytes message) = 0;
    virtual void OnBufferedReply(OutgoingCall& call, MessageBuffer message) = 0;
    virtual void OnError(OutgoingCall& call, absl::Status status) = 0;

    // The connection ended, or the server turned the call away unseen as it left.
    virtual void OnLost(OutgoingCall& call, absl::Status why) = 0;

    // In place of `OnReady` and `OnRetired`: the server wants the client on another of its cores.
    virtual void OnRedirected(int core, RedirectToken token) = 0;

    virtual void OnReady() = 0;
    virtual void OnRoom() = 0;

    // It takes no more calls, or never will. Once, and before the calls that are lost by it.
    virtual void OnRetired(const absl::Status& why) = 0;

    // Once, last: the time to destroy it.
    virtual void OnGone(ClientEndpoint& endpoint) = 0;

   protected:
    ~Owner() = default;
  };

  struct Settings {
    int queue_depth;
    absl::Duration liveness_timeout;
    int max_message_size = INT32_MAX;
    const Key* key = nullptr;  // It outlives the Endpoint.
  };

  ClientEndpoint(Loop& loop, std::unique_ptr<Link> link, const Settings& settings, Owner& owner);

  // After an error there are no calls to the Owner. `greeting` outlives the Endpoint.
  absl::Status Start(std::string_view greeting, RedirectToken token = RedirectToken::kNone);

  int queue_depth() const { return static_cast<int>(queue_depth_); }
  int server_core() const { return server_core_; }
  int server_cores() const { return server_cores_; }
  size_t free_capacity() const { return queue_depth_ - (tickets_.size() - streams_); }

  // Only between `OnReady` and `OnRetired`. Puts the call in flight, and returns where its `size`
  // bytes go; null if it must wait for `OnRoom`. For a call without extras that fits in a slot.
  [[gnu::always_inline]] std::byte* TrySend(OutgoingCall& call, size_t size) {
    WatchPeer();
    if (call.deadline != kNever || !call.metadata.empty()) return TrySendWithPrefixes(call, size);
    std::byte* const payload = TryStartFrame(call, FrameHeader::kEnd, sizeof(MethodId) + size);
    return payload != nullptr ? ByteWriter(payload).Put(call.method->id).next() : nullptr;
  }

  // The same for any call within the size limit. `request` must last while it is in flight.
  bool TrySend(OutgoingCall& call, Bytes request);

  // Gives the call's place back, and tells the server. A reply that still comes is dropped.
  void Withdraw(OutgoingCall& call);

 private:
  enum class State { kProving, kGreeting, kReady, kRetired };

  absl::Status OnFrame(const Frame& frame) override;
  void OnRoom() override;
  void OnEnded(absl::Status why) override;
  void WatchPeer() override {
    if (!liveness_timer_.is_set()) [[unlikely]] {
      ScheduleLivenessCheck();
    }
  }

  // Puts the call in flight if there is room, and returns where the frame's payload goes.
  [[gnu::always_inline]] std::byte* TryStartFrame(OutgoingCall& call, uint8_t flags, size_t size) {
    if (free_capacity() == 0 || tickets_.size() == kMaxQueueDepth) return nullptr;
    std::byte* const frame = TryClaim(size);
    if (frame == nullptr) return nullptr;
    call.endpoint = this;
    call.ticket = tickets_.Issue(call);
    return WriteFrameHeader(frame, {FrameType::kRequest, flags, call.ticket}, size);
  }
  std::byte* TrySendWithPrefixes(OutgoingCall& call, size_t size);

  absl::Status OnFrameSlow(const Frame& frame);
  absl::Status OnKeyFrame(const Frame& frame);
  void SendHello();
  bool connecting() const { return state_ == State::kProving || state_ == State::kGreeting; }
  absl::Status OnWelcome(const Frame& frame);
  absl::Status OnRedirect(const Frame& frame);
  absl::Status OnAnswer(const Frame& frame);
  void CompleteCall(OutgoingCall& call, absl::StatusOr<MessageBuffer> answer);

  void DetachCall(OutgoingCall& call);
  void ReleaseExtras(OutgoingCall& call);
  absl::Status OnClose(const Frame& frame);
  std::byte* SendWithHeaders(OutgoingCall& call, size_t size, uint8_t flags);
  bool HasRoomFor(const OutgoingCall& call);
  void OfferAttachments(OutgoingCall& call);
  void OpenStream(OutgoingCall& call);
  uint64_t signs_of_life();
  std::byte* StartRequest(const OutgoingCall& call, std::byte* payload) const;
  void OnGoAway(Ticket last_accepted, const absl::Status& why);
  void Retire(const absl::Status& why);
  void FailCallsAfter(uint64_t after_generation, const absl::Status& why);
  void ScheduleLivenessCheck();
  void CheckLiveness();

  Owner& owner_;
  const absl::Duration liveness_timeout_;
  State state_;
  KeyExchange key_exchange_;
  std::string_view greeting_;
  RedirectToken token_ = RedirectToken::kNone;
  size_t queue_depth_;
  uint16_t server_core_ = 0;
  uint16_t server_cores_ = 0;
  Tickets<OutgoingCall> tickets_;
  size_t streams_ = 0;  // Among them.

  Timer liveness_timer_{[this] { CheckLiveness(); }};
  uint64_t signs_at_last_check_ = 0;
  int silent_checks_ = 0;
};

}  // namespace darpc::internal
