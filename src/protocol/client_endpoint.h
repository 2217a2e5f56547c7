#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "src/protocol/client_protocol.h"
#include "src/protocol/endpoint.h"
#include "src/protocol/key_exchange.h"
#include "src/protocol/ticket_table.h"

namespace darpc::internal {

// The client's side of one connection in darpc's own protocol. It runs the handshake, and matches
// each answer to its call by a ticket.
class ClientEndpoint final : public Endpoint, public ClientProtocol {
 public:
  ClientEndpoint(Loop& loop, std::unique_ptr<Link> link, const Settings& settings, Owner& owner);

  absl::Status Start(std::string_view greeting, RedirectToken token) override;

  int server_core() const { return server_core_; }
  int server_cores() const { return server_cores_; }
  size_t free_capacity() const override {
    return paused_ ? 0 : queue_depth_ - (tickets_.size() - streams_);
  }
  absl::Status CheckCall(const OutgoingCall& call) const override;

  // Puts the call in flight and returns where its `size` bytes go, or returns null if the call must
  // wait for `OnRoom`. The call must fit in a slot and have no extras. Call this only between
  // `OnReady` and `OnRetired`.
  std::byte* TrySend(OutgoingCall& call, size_t size);

  // Does the same for a call that has no deadline and no metadata.
  [[gnu::always_inline]] std::byte* TrySendPlain(OutgoingCall& call, size_t size) {
    std::byte* const payload = TryStartFrame(call, FrameHeader::kEnd, sizeof(MethodId) + size);
    return payload != nullptr ? ByteWriter(payload).Put(call.method->id).next() : nullptr;
  }

  bool TrySend(OutgoingCall& call, Bytes request) override;
  void Withdraw(OutgoingCall& call) override;

 private:
  void OnReceived(Bytes slot) override;
  absl::Status OnFrame(const Frame& frame) override;
  void OnRoom() override;
  void OnEnded(absl::Status why) override;
  void WatchPeer() override { WatchServer(); }

  uint64_t signs_of_life() override;
  bool awaits_server() override;
  void SendPing() override { Write({.type = FrameType::kPing}, 0); }
  bool is_exhausted() const override {
    return tickets_.last_generation() > Ticket::kMaxGeneration / 2;
  }
  void AwaitDrain() override;

  // Puts the call in flight if there is room, and returns where the frame's payload goes.
  [[gnu::always_inline]] std::byte* TryStartFrame(OutgoingCall& call, uint8_t flags, size_t size) {
    WatchPeer();
    if (tickets_.size() >= ticket_limit_) {
      AwaitRoom();
      return nullptr;
    }
    std::byte* const frame = TryClaim(size);
    if (frame == nullptr) return nullptr;
    call.connection = this;
    call.ticket = tickets_.Issue(call);
    return WriteFrameHeader(frame, {FrameType::kRequest, flags, call.ticket}, size);
  }

  void UpdateTicketLimit();

  bool TryPlainReply(const Frame& frame);
  absl::Status OnKeyFrame(const Frame& frame);
  void SendHello();

  absl::Status OnWelcome(const Frame& frame);
  absl::Status OnRedirect(const Frame& frame);
  absl::Status OnBackpressure(const Frame& frame);
  absl::Status OnAnswer(const Frame& frame);
  void CompleteCall(OutgoingCall& call, absl::StatusOr<MessageBuffer> answer);

  void DetachCall(OutgoingCall& call);
  void ReleaseExtras(OutgoingCall& call);
  absl::Status OnClose(const Frame& frame);
  std::byte* SendWithHeaders(OutgoingCall& call, size_t size, uint8_t flags);
  bool HasRoomFor(const OutgoingCall& call);
  void OfferAttachments(OutgoingCall& call);
  void OpenStream(OutgoingCall& call);
  std::byte* StartRequest(const OutgoingCall& call, std::byte* payload) const;
  void RetireAfter(Ticket last_accepted, const absl::Status& why, Loss loss);

  void FailCallsAfter(uint64_t after_generation, const absl::Status& why, Loss loss);

  KeyExchange key_exchange_;
  std::string_view greeting_;
  RedirectToken token_ = RedirectToken::kNone;

  bool paused_ = false;
  uint16_t server_core_ = 0;
  uint16_t server_cores_ = 0;
  TicketTable<OutgoingCall> tickets_;
  size_t streams_ = 0;       // This many of the calls in flight are streams.
  size_t ticket_limit_ = 0;  // A call that is not a stream waits while this many are in flight.
};

}  // namespace darpc::internal
