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
#include "src/protocol/ticket_table.h"

namespace darpc::internal {

class ClientEndpoint;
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

  // A call leaves its Endpoint at once, but revoking its attachments may take longer. The Owner
  // must keep these extras, and hold the outcome back, until this count is zero.
  size_t revoking = 0;
  Closure on_revoked;  // The Owner sets this to learn when `revoking` reaches zero.
};

// The part of a call that a ClientEndpoint uses. The Owner owns it.
struct OutgoingCall {
  const Method* method = nullptr;
  TimePoint deadline = kNever;
  Metadata metadata;
  Metadata answer_metadata;            // It is set before the Owner hears of the answer.
  std::unique_ptr<CallExtras> extras;  // The Endpoint adds them if a message is large.

  // The next two fields are valid while the call is in flight.
  ClientEndpoint* endpoint = nullptr;
  Ticket ticket;
};

// The client's side of one connection. It runs the handshake, tracks the calls in flight, and pings
// a silent server. Its Owner owns it, and only the Loop's holder may call it.
class ClientEndpoint final : public Endpoint {
 public:
  // Each call that was sent and not withdrawn ends in exactly one of the first four methods.
  class Owner {
   public:
    virtual void OnReply(OutgoingCall& call, Bytes message) = 0;
    virtual void OnBufferedReply(OutgoingCall& call, MessageBuffer message) = 0;
    virtual void OnError(OutgoingCall& call, absl::Status status) = 0;

    // The connection ended, or the server began to shut down before it accepted the call.
    virtual void OnLost(OutgoingCall& call, absl::Status why) = 0;

    // The server sends the client to another core. This replaces `OnReady` and `OnRetired`.
    virtual void OnRedirected(int core, RedirectToken token) = 0;

    virtual void OnReady() = 0;
    virtual void OnRoom() = 0;

    // The Endpoint will take no more calls. This runs once, before `OnLost` runs for any call.
    virtual void OnRetired(const absl::Status& why) = 0;

    // This runs once, as the last call. The Owner should now destroy the Endpoint.
    virtual void OnGone(ClientEndpoint& endpoint) = 0;

   protected:
    ~Owner() = default;
  };

  struct Settings {
    int queue_depth;
    absl::Duration liveness_timeout;
    int max_message_size = INT32_MAX;
    const Key* key = nullptr;  // The key must outlive the Endpoint.
  };

  ClientEndpoint(Loop& loop, std::unique_ptr<Link> link, const Settings& settings, Owner& owner);

  // If this fails, the Owner is never called. `greeting` must outlive the Endpoint.
  absl::Status Start(std::string_view greeting, RedirectToken token = RedirectToken::kNone);

  int queue_depth() const { return static_cast<int>(queue_depth_); }
  int server_core() const { return server_core_; }
  int server_cores() const { return server_cores_; }
  size_t free_capacity() const { return queue_depth_ - (tickets_.size() - streams_); }

  // Puts the call in flight and returns where its `size` bytes go, or returns null if the call must
  // wait for `OnRoom`. The call must fit in a slot and have no extras. Call this only between
  // `OnReady` and `OnRetired`.
  [[gnu::always_inline]] std::byte* TrySend(OutgoingCall& call, size_t size) {
    WatchPeer();
    if (call.deadline != kNever || !call.metadata.empty()) return TrySendWithPrefixes(call, size);
    std::byte* const payload = TryStartFrame(call, FrameHeader::kEnd, sizeof(MethodId) + size);
    return payload != nullptr ? ByteWriter(payload).Put(call.method->id).next() : nullptr;
  }

  // Does the same for any call within the size limit. `request` must outlive the call.
  bool TrySend(OutgoingCall& call, Bytes request);

  // Ends the call here, and sends the server a cancel. A reply that still arrives is dropped.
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
  TicketTable<OutgoingCall> tickets_;
  size_t streams_ = 0;  // This many of the calls in flight are streams.

  Timer liveness_timer_{[this] { CheckLiveness(); }};
  uint64_t signs_at_last_check_ = 0;
  int silent_checks_ = 0;
};

}  // namespace darpc::internal
