#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "src/protocol/call_headers.h"
#include "src/protocol/credits.h"
#include "src/protocol/endpoint_base.h"
#include "src/protocol/send_backlog.h"
#include "src/protocol/wire.h"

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

// The base of both sides of a connection in darpc's own protocol, on any transport. It packs frames
// into slots, unpacks them, and counts credits. Frames that are written in one round of the Loop
// share slots and one doorbell. Only the Loop's holder may call it.
class Endpoint : public EndpointBase {
 public:
  size_t slot_capacity() const { return slot_capacity_; }

  // Returns whether a message of this size is allowed and fits in one frame.
  bool IsSmall(size_t size) const { return size <= largest_small_; }
  size_t largest_small() const { return largest_small_; }

  void Abort(absl::Status why) final;

  // Creates the BulkState at first use. Once the Endpoint has ended, the BulkState does nothing.
  BulkState& bulk();
  bool has_bulk() const { return bulk_ != nullptr; }
  const BulkState* bulk_if_any() const { return bulk_.get(); }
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
    std::byte* const at = TryClaim(payload_size);
    return at != nullptr ? WriteFrameHeader(at, header, payload_size)
                         : WriteToBacklog(header, payload_size);
  }

  void AddSource(FrameSource& source);

  // `room` returns the size of payload that still fits in the open slot. During `FrameSource::Emit`
  // it is at least kLeastRoom.
  static constexpr size_t kLeastRoom = 64;
  size_t room() const { return room_.size() - FrameHeader::kSize; }

  // Returns the size of payload that fills the open slot, or else the next slot.
  size_t BestPieceSize() const {
    return room_.size() >= FrameHeader::kSize + kLeastRoom ? room()
                                                           : MaxPayloadSize(link_info().slot_size);
  }

  // Says that an operation waits for the peer, so that a client starts to check liveness.
  virtual void WatchPeer() {}

  void FlushLater() { loop_.FlushLater(*this); }

  // Returns the Link's `one_sided`, which must not be null, and flushes its work later.
  OneSided& device() {
    FlushLater();
    needs_full_flush_ = true;
    return *(unflushed_device_ = link_->one_sided());
  }

  // Says whether both sides have the feature.
  bool has(uint32_t feature) const { return (features_ & feature) != 0; }

 protected:
  Endpoint(Loop& loop, std::unique_ptr<Link> link, Side side, const Limits& limits);
  ~Endpoint();

  // An error means that the peer broke the protocol, and aborts the connection.
  virtual absl::Status OnFrame(const Frame& frame) = 0;

  // After `AwaitRoom`, this runs in the next flush that finds the backlog empty, so that the
  // subclass can write what had to wait. It may run in other flushes too.
  virtual void OnRoom() = 0;
  void AwaitRoom() { needs_full_flush_ = true; }

  // A subclass implements `OnReceived` with this. `try_plain` takes a frame of the commonest kind,
  // and returns false, having done nothing, for any other. That frame and the rest go to `OnFrame`.
  template <typename TryPlain>
  void Receive(Bytes slot, TryPlain try_plain);

  // This runs once, as the last call, and may destroy the Endpoint.
  virtual void OnEnded(absl::Status why) = 0;

  // Handles the frames that both sides treat alike.
  absl::Status OnCommonFrame(const Frame& frame);

  // Until this is called, the peer gets no more receive slots than it started with.
  void AllowGrowth() { may_grow_ = true; }

  void AgreeOnFeatures(uint32_t peers) { features_ = peers & kAllFeatures; }
  uint32_t features() const { return features_; }

  void AgreeOnMessageSize(size_t peers) {
    max_message_size_ = std::min(max_message_size_, peers);
    largest_small_ = std::min(largest_small_, peers);
  }

  // Works like `TryWrite`, but returns where the frame's header goes.
  [[gnu::always_inline]] std::byte* TryClaim(size_t payload_size) {
    const size_t size = FrameHeader::kSize + payload_size;
    if (room_.size() < size && !StartSlot()) return nullptr;
    std::byte* const at = Take(size);
    if (at == nullptr) __builtin_unreachable();  // This spares each caller a test.
    return at;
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
  const SendBacklog& backlog() const { return backlog_; }
  CallHeadersReader& headers() { return headers_; }
  uint64_t slots_sent() const { return traffic_.slots_sent.get(); }
  uint64_t slots_received() const { return traffic_.slots_received.get(); }

 private:
  void OnReceivedInPlace(Bytes slot, std::byte* scratch) override;
  void OnWritable() override { FlushLater(); }
  void OnClosed(absl::Status why) override;
  void Flush() override;

  // These two return false if the connection is aborted.
  bool ReadSlotHeader(ByteReader& reader, int cost);
  [[gnu::cold]] bool AbortForSlot(const char* fault);
  void OnPeerShortOfCredits();

  // `scratch` is null unless the peer can still change the frames.
  void ReceiveFrames(Bytes frames, std::byte* scratch);
  absl::Status UnpackFrames(Bytes frames, std::byte* scratch);
  [[gnu::cold]] void AbortForMemory();

  void FlushFully();
  bool RingDoorbell();

  std::byte* Take(size_t size) { return std::exchange(room_, room_.subspan(size)).data(); }
  std::byte* WriteToBacklog(FrameHeader header, size_t payload_size);
  bool StartSlot();
  bool OpenSlot();
  bool UseSlot(std::span<std::byte> slot);
  void CommitSlot(int cost, bool may_ask_for_more);
  void DrainBacklog();
  void SealSlot();
  void DrainSources();
  void ScheduleIdleCheck();
  void OnIdleCheck();

  const size_t slot_capacity_;
  size_t largest_small_ = std::min(slot_capacity_, max_message_size_);
  Credits credits_;
  // While a slot is open, a flush is due and the backlog is empty.
  std::byte* open_slot_ = nullptr;
  std::span<std::byte> room_;  // This is the unused part of the open slot.
  SendBacklog backlog_{account_};
  CallHeadersReader headers_;
  // A flush has more to do than to send the open slot. Any slot that arrives then causes a flush.
  bool needs_full_flush_ = false;
  bool link_was_full_ = false;
  bool awaits_credit_ = false;
  bool may_grow_ = false;
  bool aborted_ = false;
  bool ended_ = false;
  uint32_t features_ = kNoFeatures;
  OneSided* unflushed_device_ = nullptr;

  int slots_asked_for_ = 0;  // The peer's trim frame has asked for this many more slots.
  List<FrameSource> sources_;

  uint64_t slots_flushed_ = 0;

  Timer idle_timer_{[this] { OnIdleCheck(); }};
  uint64_t slots_at_idle_check_ = 0;
  const Side side_;
  const size_t quota_;
  std::unique_ptr<BulkState> bulk_;
};

[[gnu::always_inline]] inline bool Endpoint::ReadSlotHeader(ByteReader& reader, int cost) {
  if (aborted_) return false;
  ++traffic_.slots_received;
  SlotHeader header;
  if (!reader.Get(header.credits, header.flags)) return AbortForSlot("a slot without a header");
  const Credits::Verdict verdict = credits_.Receive(header.credits, cost);
  if (verdict == Credits::Verdict::kSentWithoutCredit)
    return AbortForSlot("a slot was sent without a credit");
  if (verdict == Credits::Verdict::kPromisesTooMany)
    return AbortForSlot("more credits than the peer has slots");
  if ((header.flags & SlotHeader::kShortOfCredits) != 0) OnPeerShortOfCredits();
  return true;
}

template <typename TryPlain>
[[gnu::always_inline]] inline void Endpoint::Receive(Bytes slot, TryPlain try_plain) {
  ByteReader reader(slot);
  if (!ReadSlotHeader(reader, /*cost=*/1)) return;
  if (needs_full_flush_ || credits_.peer_is_short()) FlushLater();
  try {
    while (!reader.rest().empty() && !aborted_) {
      const Bytes frames = reader.rest();
      if (Frame frame; !ReadFrame(reader, frame) || !try_plain(frame)) [[unlikely]] {
        return ReceiveFrames(frames, /*scratch=*/nullptr);
      }
    }
  } catch (const std::bad_alloc&) {
    AbortForMemory();
  }
}

}  // namespace darpc::internal
