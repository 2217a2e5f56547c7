#pragma once

#include <cstdint>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "src/protocol/endpoint.h"
#include "src/protocol/key_exchange.h"
#include "src/protocol/peer_clock.h"
#include "src/protocol/server_protocol.h"

namespace darpc::internal {

// The server's side of one connection in darpc's own protocol. It runs the handshake, reads
// requests, and writes answers.
class ServerEndpoint final : public Endpoint, public ServerProtocol {
 public:
  ServerEndpoint(Loop& loop, std::unique_ptr<Link> link, const Settings& settings, Owner& owner);

  absl::Status Start() override;
  void Welcome() override;

  // Sends the client to another core, and closes.
  void Redirect(int core, RedirectToken token);

  void PauseIfShortOfMemory() override;

  bool SendInitialMetadata(Ticket /*ticket*/, const Metadata& /*metadata*/) override {
    return false;
  }
  void SendMetadata(Ticket ticket, const Metadata& metadata) override;
  bool IsSmallReply(size_t size) const override { return IsSmall(size); }
  [[gnu::always_inline]] std::byte* Reply(Ticket ticket, size_t size) override {
    --unanswered_;
    if (!resources_.empty() || state_ == State::kClosing) [[unlikely]] {
      if (!PrepareAnswer(ticket)) return nullptr;
    }
    return Write({FrameType::kReply, FrameHeader::kEnd, ticket}, size);
  }
  void Fail(Ticket ticket, const absl::Status& status, Ran ran) override;

  void Unaccept(Ticket first) override;
  void GoAway() override;
  void Close(const absl::Status& why) override;

 private:
  void OnReceived(Bytes slot) override;
  absl::Status OnFrame(const Frame& frame) override;
  void OnRoom() override;
  void OnEnded(absl::Status why) override;

  size_t unsent_answers() const override { return backlog().messages() + unsent_large_replies(); }
  size_t unsent_large_replies() const override;
  bool holds_output() const override { return has_sources() || !backlog().empty(); }
  void SendLargeReply(Ticket ticket, AccountedMessage reply) override;
  void WatchOutput() override { AwaitRoom(); }

  bool serving() const { return state_ >= State::kAdmitting && state_ != State::kClosing; }
  bool TryPlainRequest(const Frame& frame);
  bool ReadRequest(const Frame& frame, IncomingCall& call);
  void OnKeyFrame(const Frame& frame);
  absl::Status OnHello(const Frame& frame);
  absl::Status OnRequest(const Frame& frame);
  TimePoint DeadlineOf(int64_t sent, Duration timeout);

  absl::Status TakeAttachments(const IncomingCall& call, OfferRange range, RequestExtras& extras);
  Backpressure& backpressure();
  absl::Status AwaitPieces(const IncomingCall& head, RequestExtras extras);
  void OnCancel(Ticket ticket);
  bool PrepareAnswer(Ticket ticket);
  void ReleaseResources(Ticket ticket);

  KeyExchange key_exchange_;
  Ticket last_accepted_;
  // It has the calls with a stream or attachments, which must be released at the answer.
  absl::flat_hash_map<Ticket, OfferRange> resources_;
  PeerClock peer_clock_;
  uint64_t slot_of_clock_read_ = 0;
  TimePoint slot_time_;
};

}  // namespace darpc::internal
