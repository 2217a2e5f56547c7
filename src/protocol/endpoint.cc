#include "src/protocol/endpoint.h"

#include "src/base/errors.h"
#include "src/protocol/bulk_state.h"
#include "src/transport/common/one_sided.h"

namespace darpc::internal {
namespace {

// A Link that has grown shrinks after a period in which it sent and received fewer slots than this.
constexpr Duration kIdlePeriod = std::chrono::seconds(1);
constexpr uint64_t kIdleSlotThreshold = 256;

// Any slot with a request or with data is larger than this.
constexpr ptrdiff_t kSizeOfTrimSlot = SlotHeader::kSize + FrameHeader::kSize + sizeof(uint16_t);

// The bytes of these frames are copied once, to their destination, and are never parsed.
bool IsRaw(FrameType type) {
  return type == FrameType::kData || type == FrameType::kWrite || type == FrameType::kPiece ||
         type == FrameType::kContent;
}

}  // namespace

Endpoint::Endpoint(Loop& loop, std::unique_ptr<Link> link, Side side, const Limits& limits)
    : EndpointBase(loop, std::move(link), limits),
      slot_capacity_(SlotCapacity(link_info().slot_size)),
      credits_(link_info().peer_receive_slots),
      side_(side),
      quota_(limits.quota) {}

Endpoint::~Endpoint() = default;

BulkState& Endpoint::bulk() {
  if (bulk_ == nullptr) bulk_ = std::make_unique<BulkState>(*this, side_, quota_);
  return *bulk_;
}

// Receiving.

bool Endpoint::AbortForSlot(const char* fault) {
  Abort(ProtocolError(fault));
  return false;
}

void Endpoint::AbortForMemory() { Abort(OutOfMemory("receiving")); }

[[gnu::noinline]] void Endpoint::OnPeerShortOfCredits() {
  ++traffic_.peer_short_of_credit;
  if (may_grow_) link_->Grow();
  FlushLater();
}

void Endpoint::OnReceivedInPlace(Bytes slot, std::byte* scratch) {
  ByteReader reader(slot);
  if (ReadSlotHeader(reader, link_->CreditsFor(slot.size()))) ReceiveFrames(reader.rest(), scratch);
}

[[gnu::noinline]] void Endpoint::ReceiveFrames(Bytes frames, std::byte* scratch) {
  FlushLater();
  try {
    if (absl::Status status = UnpackFrames(frames, scratch); !status.ok()) Abort(std::move(status));
  } catch (const std::bad_alloc&) {
    AbortForMemory();
  }
}

absl::Status Endpoint::UnpackFrames(Bytes frames, std::byte* scratch) {
  ByteReader reader(frames);
  for (Frame frame; !reader.rest().empty() && !aborted_;) {
    if (!ReadFrame(reader, frame)) return ProtocolError("a frame runs past the end of its slot");
    if (scratch != nullptr && !IsRaw(frame.type)) {
      ByteWriter(scratch).Put(frame.payload);
      frame.payload = {scratch, frame.payload.size()};
    }
    if (frame.type < FrameType::kFirstOptional) DARPC_RETURN_IF_ERROR(OnFrame(frame));
  }
  return absl::OkStatus();
}

absl::Status Endpoint::ReadStatus(Bytes payload, const CallHeaders& call_headers) {
  ByteReader reader(payload);
  uint8_t code = 0;
  if (!reader.Get(code)) return absl::UnknownError("the peer gave no reason");
  return WithPayloads(PeerError(code, AsText(reader.rest())), call_headers.payloads);
}

absl::Status Endpoint::OnCommonFrame(const Frame& frame) {
  if (frame.type != FrameType::kTrim) return bulk().OnFrame(frame);
  uint16_t slots = 0;
  if (!ByteReader(frame.payload).Get(slots)) return BadFrame(frame, "a trim is cut short");
  slots_asked_for_ =
      std::max(slots_asked_for_, std::min<int>(slots, link_info().peer_receive_slots));
  needs_full_flush_ = true;
  return absl::OkStatus();
}

// Sending.

void Endpoint::WriteHeaders(FrameType type, Ticket ticket, const Metadata& entries) {
  for (Bytes rest = PrivateAccess::EncodingOf(entries); !rest.empty();) {
    const Bytes piece = rest.first(std::min(rest.size(), slot_capacity_));
    ByteWriter(Write({.type = type, .ticket = ticket}, piece.size())).Put(piece);
    rest = rest.subspan(piece.size());
  }
}

void Endpoint::WriteStatus(const FrameHeader& header, const absl::Status& status) {
  const Metadata payloads = PayloadsOf(status);
  std::string note;
  if (const absl::Status fit = CheckSize("their sum", payloads); fit.ok()) {
    WriteHeaders(FrameType::kPayloads, header.ticket, payloads);
  } else {
    note = Cat(" (its payloads were left out: ", fit.message(), ")");
  }
  const std::string_view text = Truncated(MessageOf(status), slot_capacity_ - note.size());
  ByteWriter(Write(header, 1 + text.size() + note.size()))
      .Put(static_cast<uint8_t>(status.code()))
      .Put(AsBytes(text))
      .Put(AsBytes(note));
}

[[gnu::noinline]] std::byte* Endpoint::WriteToBacklog(FrameHeader header, size_t payload_size) {
  needs_full_flush_ = true;
  return backlog_.Push(header, payload_size);
}

// This is `OpenSlot`, with a short way for a call that finds no slot open.
[[gnu::noinline]] bool Endpoint::StartSlot() {
  if (needs_full_flush_ || open_slot_ != nullptr || credits_.available() <= 1) [[unlikely]] {
    if (!backlog_.empty() || !OpenSlot()) return false;
  } else if (!UseSlot(link_->Reserve())) {
    return false;
  }
  // A failure must not flush, or two full Endpoints of one channel would wake each other for ever.
  FlushLater();
  return true;
}

[[gnu::noinline]] bool Endpoint::OpenSlot() {
  SealSlot();
  if (!credits_.CanSend()) credits_.Owe(link_->Replenish());
  if (!credits_.CanSend()) {
    if (!std::exchange(awaits_credit_, true)) ++traffic_.credit_stalls;
    needs_full_flush_ = true;
    return false;
  }
  if (sources_.empty()) return UseSlot(link_->Reserve());
  return UseSlot(
      link_->ReserveForBulk(has(kBulkFeature) ? std::max(credits_.available() - 1, 1) : 1));
}

[[gnu::always_inline]] inline bool Endpoint::UseSlot(std::span<std::byte> slot) {
  awaits_credit_ = false;
  link_was_full_ = slot.empty();
  if (slot.empty()) {
    needs_full_flush_ = true;
    return false;
  }
  open_slot_ = slot.data();
  room_ = slot.subspan(SlotHeader::kSize);
  return true;
}

[[gnu::always_inline]] inline void Endpoint::CommitSlot(int cost, bool may_ask_for_more) {
  const auto returned = static_cast<uint16_t>(credits_.Spend(cost));
  const bool asks =
      credits_.available() <= 1 && may_ask_for_more && room_.data() - open_slot_ > kSizeOfTrimSlot;
  ByteWriter(open_slot_).Put(returned).Put(asks ? SlotHeader::kShortOfCredits : uint16_t{0});
  const size_t size = room_.data() - std::exchange(open_slot_, nullptr);
  room_ = {};
  ++traffic_.slots_sent;
  link_->Commit(size);
}

// The slots that shrink one side of an idle connection must not make the other side grow.
void Endpoint::SealSlot() {
  if (open_slot_ == nullptr) return;
  const bool trims = slots_asked_for_ > 0;
  if (trims) --slots_asked_for_;
  CommitSlot(link_->CreditsFor(room_.data() - open_slot_), /*may_ask_for_more=*/!trims);
}

void Endpoint::AddSource(FrameSource& source) {
  if (ended_) return;
  if (!source.linked()) sources_.PushBack(source);
  needs_full_flush_ = true;
  FlushLater();
}

[[gnu::noinline]] void Endpoint::DrainBacklog() {
  backlog_.Drain([this](const Frame& frame) {
    const size_t size = FrameHeader::kSize + frame.payload.size();
    if (room_.size() < size && !OpenSlot()) return false;
    ByteWriter(WriteFrameHeader(Take(size), frame, frame.payload.size())).Put(frame.payload);
    return true;
  });
}

void Endpoint::DrainSources() {
  while (!sources_.empty() && backlog_.empty() &&
         (room_.size() >= FrameHeader::kSize + kLeastRoom || OpenSlot())) {
    if (FrameSource& source = sources_.PopFront(); source.Emit() && !source.linked()) {
      sources_.PushBack(source);
    }
    if (sources_.empty() && backlog_.empty()) OnRoom();  // This may add a source.
  }
}

// Returns false if no slot was waiting for it.
[[gnu::always_inline]] inline bool Endpoint::RingDoorbell() {
  if (std::exchange(slots_flushed_, slots_sent()) == slots_sent()) return false;
  ++traffic_.doorbells;
  link_->Flush();
  return true;
}

// Only a FrameSource makes a slot wide, and it needs a full flush.
void Endpoint::Flush() {
  if (needs_full_flush_ || open_slot_ == nullptr || (link_->grown() && !idle_timer_.is_set()))
      [[unlikely]] {
    return FlushFully();
  }
  credits_.Owe(link_->Replenish());
  CommitSlot(/*cost=*/1, /*may_ask_for_more=*/true);
  RingDoorbell();
}

[[gnu::noinline]] void Endpoint::FlushFully() {
  if (link_->grown() && !idle_timer_.is_set() && !ended_) ScheduleIdleCheck();
  credits_.Owe(link_->Replenish());
  // The doorbell may itself free send slots, and then no completion will say so.
  do {
    needs_full_flush_ = link_was_full_ = false;
    if (!backlog_.empty()) DrainBacklog();
    if (backlog_.empty()) OnRoom();
    if (!sources_.empty()) DrainSources();
    while (slots_asked_for_ > (open_slot_ != nullptr ? 1 : 0) && OpenSlot()) {
    }
    if (open_slot_ == nullptr && credits_.MustSend()) OpenSlot();
    SealSlot();
  } while (RingDoorbell() && link_was_full_);
  needs_full_flush_ |= !backlog_.empty() || !sources_.empty() || slots_asked_for_ > 0;
  if (unflushed_device_ != nullptr) std::exchange(unflushed_device_, nullptr)->Flush();
}

// Shrinking an idle Link.

void Endpoint::ScheduleIdleCheck() {
  slots_at_idle_check_ = slots_sent() + slots_received();
  loop_.SetTimer(idle_timer_, loop_.clock().Now() + kIdlePeriod);
}

// If the Link still has extra slots after this check, the next flush schedules another check.
void Endpoint::OnIdleCheck() {
  SealSlot();  // An earlier timer of this round may have opened a slot.
  if (slots_sent() + slots_received() - slots_at_idle_check_ >= kIdleSlotThreshold) {
    link_->Rebalance();
    return ScheduleIdleCheck();
  }
  if (const std::optional<int> slots = link_->Shrink()) {
    ByteWriter(Write({.type = FrameType::kTrim}, sizeof(uint16_t)))
        .Put(static_cast<uint16_t>(*slots));
  }
}

// Ending.

void Endpoint::Abort(absl::Status why) {
  if (std::exchange(aborted_, true)) return;
  SealSlot();
  link_->Flush();
  link_->Close(std::move(why));
}

void Endpoint::OnClosed(absl::Status why) {
  aborted_ = ended_ = true;
  unflushed_device_ = nullptr;
  open_slot_ = nullptr;
  room_ = {};
  idle_timer_.Stop();
  while (!sources_.empty()) sources_.PopFront();
  Unlink();
  OnEnded(std::move(why));
}

}  // namespace darpc::internal
