#include "src/protocol/endpoint.h"

#include "src/base/errors.h"
#include "src/protocol/bulk_state.h"

namespace darpc::internal {
namespace {

// A Link that has grown shrinks after a period in which it sent and received fewer slots than this.
constexpr Duration kIdlePeriod = std::chrono::seconds(1);
constexpr uint64_t kIdleSlotThreshold = 256;

}  // namespace

Endpoint::Endpoint(Loop& loop, std::unique_ptr<Link> link, Side side, Limits limits)
    : loop_(loop),
      link_(std::move(link)),
      slot_capacity_(SlotCapacity(link_->info().slot_size)),
      max_message_size_(limits.max_message_size),
      credits_(link_->info().peer_receive_slots),
      side_(side),
      quota_(limits.quota) {}

Endpoint::~Endpoint() = default;

BulkState& Endpoint::bulk() {
  if (bulk_ == nullptr) bulk_ = std::make_unique<BulkState>(*this, side_, quota_);
  return *bulk_;
}

// Receiving.

void Endpoint::OnReceived(Bytes slot) {
  if (aborted_) return;
  ++traffic_.slots_received;
  FlushLater();
  if (absl::Status status = Unpack(slot); !status.ok()) [[unlikely]] {
    Abort(std::move(status));
  }
}

// Accepts only a slot with a single frame of raw bytes, and copies them once, to their destination.
bool Endpoint::TryReceiveInPlace(Bytes slot) {
  ByteReader reader(slot);
  SlotHeader header;
  Frame frame;
  const bool whole = reader.Get(header.credits, header.flags) && ReadFrame(reader, frame);
  const bool raw = frame.type == FrameType::kData || frame.type == FrameType::kWrite ||
                   frame.type == FrameType::kPiece;
  if (aborted_ || !whole || !raw || !reader.rest().empty()) return false;
  ++traffic_.slots_received;
  FlushLater();
  absl::Status status = Account(header);
  if (status.ok()) status = OnFrame(frame);
  if (!status.ok()) Abort(std::move(status));
  return true;
}

inline absl::Status Endpoint::Account(const SlotHeader& header) {
  switch (credits_.Receive(header.credits)) {
    case Credits::Verdict::kValid:
      break;
    case Credits::Verdict::kSentWithoutCredit:
      return ProtocolError("a slot was sent without a credit");
    case Credits::Verdict::kPromisesTooMany:
      return ProtocolError("more credits than the peer has slots");
  }
  if ((header.flags & SlotHeader::kShortOfCredits) != 0) {
    ++traffic_.peer_short_of_credit;
    if (may_grow_) link_->Grow();
  }
  return absl::OkStatus();
}

[[gnu::always_inline]] inline absl::Status Endpoint::Unpack(Bytes slot) {
  ByteReader reader(slot);
  SlotHeader header;
  if (!reader.Get(header.credits, header.flags)) return ProtocolError("a slot without a header");
  DARPC_RETURN_IF_ERROR(Account(header));
  for (Frame frame; !reader.rest().empty() && !aborted_;) {
    if (!ReadFrame(reader, frame)) return ProtocolError("a frame runs past the end of its slot");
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
  const std::string text = Cat(Truncated(MessageOf(status), slot_capacity_ - note.size()), note);
  ByteWriter(Write(header, 1 + text.size()))
      .Put(static_cast<uint8_t>(status.code()))
      .Put(AsBytes(text));
}

std::byte* Endpoint::WriteSlow(FrameHeader header, size_t payload_size) {
  std::byte* const payload = TryWrite(header, payload_size);
  return payload != nullptr ? payload : backlog_.Push(header, payload_size);
}

bool Endpoint::StartSlot() {
  if (!backlog_.empty() || !OpenSlot()) return false;
  // A failure must not flush, or two full Endpoints of one channel would wake each other for ever.
  FlushLater();
  return true;
}

bool Endpoint::OpenSlot() {
  SealSlot();
  if (!credits_.CanSend()) credits_.Owe(link_->Replenish());
  if (!credits_.CanSend()) {
    if (!std::exchange(awaits_credit_, true)) ++traffic_.credit_stalls;
    return false;
  }
  awaits_credit_ = false;
  const std::span<std::byte> slot =
      link_->Reserve(sources_.empty() ? Link::Contents::kCalls : Link::Contents::kBulk);
  link_was_full_ = slot.empty();
  if (slot.empty()) return false;
  open_slot_ = slot.data();
  room_ = slot.subspan(SlotHeader::kSize);
  return true;
}

inline void Endpoint::SealSlot() {
  if (open_slot_ == nullptr) return;
  const auto returned = static_cast<uint16_t>(credits_.Spend());
  uint16_t flags = credits_.available() <= 1 ? SlotHeader::kShortOfCredits : 0;
  if (slots_asked_for_ > 0) [[unlikely]] {
    --slots_asked_for_;
    flags = 0;
  }
  ByteWriter(open_slot_).Put(returned).Put(flags);
  link_->Commit(room_.data() - open_slot_);
  open_slot_ = nullptr;
  room_ = {};
  ++traffic_.slots_sent;
}

void Endpoint::AddSource(FrameSource& source) {
  if (ended_) return;
  if (!source.linked()) sources_.PushBack(source);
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
  }
  if (sources_.empty() && backlog_.empty()) OnRoom();
}

void Endpoint::Flush() {
  if (link_->grown() && !idle_timer_.is_set() && !ended_) [[unlikely]] {
    ScheduleIdleCheck();
  }
  credits_.Owe(link_->Replenish());
  for (;;) {
    link_was_full_ = false;
    if (!backlog_.empty()) DrainBacklog();
    if (backlog_.empty()) OnRoom();
    if (!sources_.empty()) DrainSources();
    while (slots_asked_for_ > (open_slot_ != nullptr ? 1 : 0) && OpenSlot()) {
    }
    if (open_slot_ == nullptr && credits_.MustSend()) OpenSlot();
    SealSlot();

    // The doorbell may itself free send slots, and then no completion will say so.
    const bool progressed = std::exchange(slots_flushed_, slots_sent()) != slots_sent();
    if (!progressed) return;
    ++traffic_.doorbells;
    link_->Flush();
    if (!link_was_full_) return;
  }
}

// Shrinking an idle Link.

void Endpoint::ScheduleIdleCheck() {
  slots_at_idle_check_ = slots_sent() + slots_received();
  loop_.SetTimer(idle_timer_, loop_.clock().Now() + kIdlePeriod);
}

// If the Link still has extra slots after this check, the next flush schedules another check.
void Endpoint::OnIdleCheck() {
  if (slots_sent() + slots_received() - slots_at_idle_check_ >= kIdleSlotThreshold) {
    return ScheduleIdleCheck();
  }
  SealSlot();  // An earlier timer of this round may have opened a slot.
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
  open_slot_ = nullptr;
  room_ = {};
  idle_timer_.Stop();
  while (!sources_.empty()) sources_.PopFront();
  Unlink();
  OnEnded(std::move(why));
}

}  // namespace darpc::internal
