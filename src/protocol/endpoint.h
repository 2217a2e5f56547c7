#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "src/loop/loop.h"
#include "src/protocol/backlog.h"
#include "src/protocol/call_headers.h"
#include "src/protocol/credits.h"
#include "src/protocol/traffic.h"
#include "src/protocol/wire.h"
#include "src/transport/common/link.h"

namespace darpc::internal {

struct BulkState;

// A sender that has more data than a slot holds. An Endpoint's FrameSources take turns to fill the
// room that calls leave in its slots, so no source holds up a call or another source.
class FrameSource : public ListNode {
 public:
  // Writes at most one frame. The Endpoint calls it again for as long as it returns true.
  virtual bool Emit() = 0;

 protected:
  ~FrameSource() = default;
};

// The base of both sides of a connection, on any transport. It packs frames into slots, unpacks
// them, and counts credits. Frames that are written in one round of the Loop share slots and one
// doorbell. Only the Loop's holder may call it.
class Endpoint : private LinkObserver, private Flushable {
 public:
  const LinkInfo& link_info() const { return link_->info(); }
  size_t slot_capacity() const { return slot_capacity_; }
  size_t max_message_size() const { return max_message_size_; }

  // Returns whether a message of this size is allowed and fits in one frame.
  bool IsSmall(size_t size) const { return size <= largest_small_; }

  // Any thread may read the counts.
  const Traffic& traffic() const { return traffic_; }

  // Sends what can be sent at once, then closes. `OnEnded` follows in a later round.
  void Abort(absl::Status why);

  // Creates the BulkState at first use. Once the Endpoint has ended, the BulkState does nothing.
  BulkState& bulk();
  bool has_bulk() const { return bulk_ != nullptr; }
  bool ended() const { return ended_; }

  // The remaining public methods are for the BulkState and the subclasses.

  // Starts a frame in a send slot and returns where its payload goes, or null if no slot is free.
  // The payload is at most MaxPayloadSize, and must be written before the next call.
  std::byte* TryWrite(const FrameHeader& header, size_t payload_size) {
    std::byte* const at = TryClaim(payload_size);
    return at != nullptr ? WriteFrameHeader(at, header, payload_size) : nullptr;
  }

  // Does the same, but queues the frame in the backlog if no slot is free.
  [[gnu::always_inline]] std::byte* Write(const FrameHeader& header, size_t payload_size) {
    if (room_.size() < FrameHeader::kSize + payload_size) [[unlikely]] {
      return WriteSlow(header, payload_size);
    }
    return WriteFrameHeader(Take(FrameHeader::kSize + payload_size), header, payload_size);
  }

  void AddSource(FrameSource& source);

  // `room` returns the size of payload that still fits in the open slot. During `FrameSource::Emit`
  // it is at least kLeastRoom.
  static constexpr size_t kLeastRoom = 64;
  size_t room() const { return room_.size() - FrameHeader::kSize; }

  // Says that an operation waits for the peer, so that a client starts to check liveness.
  virtual void WatchPeer() {}

  void FlushLater() { loop_.FlushLater(*this); }
  Loop& loop() const { return loop_; }
  Link& link() const { return *link_; }

 protected:
  struct Limits {
    size_t max_message_size;
    size_t quota;  // It bounds the bytes of large messages in each direction.
  };

  Endpoint(Loop& loop, std::unique_ptr<Link> link, Side side, Limits limits);
  ~Endpoint();

  absl::Status StartLink() { return link_->Start(*this); }

  // An error means that the peer broke the protocol, and aborts the connection.
  virtual absl::Status OnFrame(const Frame& frame) = 0;

  // Runs before a flush when the backlog is empty, so that the subclass can write what had to wait.
  virtual void OnRoom() = 0;

  // This runs once, as the last call, and may destroy the Endpoint.
  virtual void OnEnded(absl::Status why) = 0;

  // Handles the frames that both sides treat alike.
  absl::Status OnCommonFrame(const Frame& frame);

  // Until this is called, the peer gets no more receive slots than it started with.
  void AllowGrowth() { may_grow_ = true; }

  void AgreeOnMessageSize(size_t peers) {
    max_message_size_ = std::min(max_message_size_, peers);
    largest_small_ = std::min(largest_small_, peers);
  }

  // Works like `TryWrite`, but returns where the frame's header goes.
  std::byte* TryClaim(size_t payload_size) {
    const size_t size = FrameHeader::kSize + payload_size;
    return room_.size() >= size || StartSlot() ? Take(size) : nullptr;
  }

  // Opens a slot if none is open. If this returns true, the caller must write a frame.
  bool HasSlot() { return open_slot_ != nullptr || StartSlot(); }

  // Writes `entries` in as many frames as they need. The frame that they belong to must come next.
  void WriteHeaders(FrameType type, Ticket ticket, const Metadata& entries);

  // Writes an error or close frame, after the status's payloads. A long message is cut to fit.
  void WriteStatus(const FrameHeader& header, const absl::Status& status);
  static absl::Status ReadStatus(Bytes payload, const CallHeaders& call_headers);

  bool has_sources() const { return !sources_.empty(); }
  bool starved() const { return !credits_.CanSend() || link_was_full_; }
  const Backlog& backlog() const { return backlog_; }
  CallHeadersReader& headers() { return headers_; }
  uint64_t slots_sent() const { return traffic_.slots_sent.get(); }
  uint64_t slots_received() const { return traffic_.slots_received.get(); }

 private:
  void OnReceived(Bytes slot) override;
  bool TryReceiveInPlace(Bytes slot) override;
  void OnWritable() override { FlushLater(); }
  void OnClosed(absl::Status why) override;
  void Flush() override;

  absl::Status Unpack(Bytes slot);
  absl::Status Account(const SlotHeader& header);

  std::byte* Take(size_t size) { return std::exchange(room_, room_.subspan(size)).data(); }
  std::byte* WriteSlow(FrameHeader header, size_t payload_size);
  bool StartSlot();
  bool OpenSlot();
  void DrainBacklog();
  void SealSlot();
  void DrainSources();
  void ScheduleIdleCheck();
  void OnIdleCheck();

  Loop& loop_;
  const std::unique_ptr<Link> link_;
  const size_t slot_capacity_;
  size_t max_message_size_;
  size_t largest_small_ = std::min(slot_capacity_, max_message_size_);
  Credits credits_;
  // While a slot is open, a flush is due and the backlog is empty.
  std::byte* open_slot_ = nullptr;
  std::span<std::byte> room_;  // This is the unused part of the open slot.
  Backlog backlog_;
  CallHeadersReader headers_;
  bool link_was_full_ = false;
  bool awaits_credit_ = false;
  bool may_grow_ = false;
  bool aborted_ = false;
  bool ended_ = false;
  int slots_asked_for_ = 0;  // The peer's trim frame has asked for this many more slots.
  List<FrameSource> sources_;
  Traffic traffic_;
  uint64_t slots_flushed_ = 0;

  Timer idle_timer_{[this] { OnIdleCheck(); }};
  uint64_t slots_at_idle_check_ = 0;
  const Side side_;
  const size_t quota_;
  std::unique_ptr<BulkState> bulk_;
};

}  // namespace darpc::internal
