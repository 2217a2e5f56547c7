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

// Something with more to send than a slot holds. Open FrameSources take turns to fill the slots
// that calls have left, so none holds up a call or another FrameSource.
class FrameSource : public ListNode {
 public:
  // Writes one frame, if it has any. It is called again for as long as it returns true.
  virtual bool Emit() = 0;

 protected:
  ~FrameSource() = default;
};

// What both sides of a connection do alike: pack frames into slots, unpack them, and keep account
// of credits. Frames written in one round of the Loop share slots and one doorbell. It belongs to
// the Loop's holder, and knows no transport.
class Endpoint : private LinkObserver, private Flushable {
 public:
  const LinkInfo& link_info() const { return link_->info(); }
  size_t slot_capacity() const { return slot_capacity_; }
  size_t max_message_size() const { return max_message_size_; }

  // Whether a message of that size is allowed, and goes in one frame.
  bool IsSmall(size_t size) const { return size <= largest_small_; }

  // For any thread.
  const Traffic& traffic() const { return traffic_; }

  // Sends what can be sent at once, then closes. `OnEnded` follows in a later round.
  void Abort(absl::Status why);

  // Made at first use. It is of no use once the Endpoint has ended.
  BulkState& bulk();
  bool has_bulk() const { return bulk_ != nullptr; }
  bool ended() const { return ended_; }

  // For the BulkState, and for each side.

  // Starts a frame in a send slot, and returns where its payload goes. Null if it would have to
  // wait. The payload must be at most MaxPayloadSize, and be written before the next call.
  std::byte* TryWrite(const FrameHeader& header, size_t payload_size) {
    std::byte* const at = TryClaim(payload_size);
    return at != nullptr ? WriteFrameHeader(at, header, payload_size) : nullptr;
  }

  // The same, with the backlog to fall back on.
  [[gnu::always_inline]] std::byte* Write(const FrameHeader& header, size_t payload_size) {
    if (room_.size() < FrameHeader::kSize + payload_size) [[unlikely]] {
      return WriteSlow(header, payload_size);
    }
    return WriteFrameHeader(Take(FrameHeader::kSize + payload_size), header, payload_size);
  }

  void AddSource(FrameSource& source);

  // In `FrameSource::Emit`: the payload that still fits in the open slot, which is at least
  // kLeastRoom.
  static constexpr size_t kLeastRoom = 64;
  size_t room() const { return room_.size() - FrameHeader::kSize; }

  // Something waits for the peer, which must not be for ever.
  virtual void WatchPeer() {}

  void FlushLater() { loop_.FlushLater(*this); }
  Loop& loop() const { return loop_; }
  Link& link() const { return *link_; }

 protected:
  struct Limits {
    size_t max_message_size;
    size_t quota;  // Of large messages, each way.
  };

  Endpoint(Loop& loop, std::unique_ptr<Link> link, Side side, Limits limits);
  ~Endpoint();

  absl::Status StartLink() { return link_->Start(*this); }

  // An error is the peer's, and aborts the connection.
  virtual absl::Status OnFrame(const Frame& frame) = 0;

  // The backlog is empty, and slots are about to leave: the time to write what had to wait.
  virtual void OnRoom() = 0;

  // Once, last. The Endpoint may be destroyed in it.
  virtual void OnEnded(absl::Status why) = 0;

  // For the frames that both sides treat alike.
  absl::Status OnCommonFrame(const Frame& frame);

  // Until this, the peer gets no more receive slots than it starts with.
  void AllowGrowth() { may_grow_ = true; }

  void AgreeOnMessageSize(size_t peers) {
    max_message_size_ = std::min(max_message_size_, peers);
    largest_small_ = std::min(largest_small_, peers);
  }

  // As `TryWrite`, but it returns where the frame's header goes.
  std::byte* TryClaim(size_t payload_size) {
    const size_t size = FrameHeader::kSize + payload_size;
    return room_.size() >= size || StartSlot() ? Take(size) : nullptr;
  }

  // Whether a slot is open or can be opened. The caller then writes to it.
  bool HasSlot() { return open_slot_ != nullptr || StartSlot(); }

  // As `Write`, in as many frames as it takes. The frame that it belongs to must be written next.
  void WriteHeaders(FrameType type, Ticket ticket, const Metadata& entries);

  // An error or close frame, with the status's payloads. A long message is cut to fit.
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
  // While a slot is open a flush is due, and nothing is in the backlog.
  std::byte* open_slot_ = nullptr;
  std::span<std::byte> room_;  // What is left of the open slot.
  Backlog backlog_;
  CallHeadersReader headers_;
  bool link_was_full_ = false;
  bool awaits_credit_ = false;
  bool may_grow_ = false;
  bool aborted_ = false;
  bool ended_ = false;
  int slots_asked_for_ = 0;  // By the peer's trim.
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
