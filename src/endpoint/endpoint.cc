#include "src/endpoint/endpoint.h"

#include "src/base/errors.h"

namespace darpc::internal {

Endpoint::Endpoint(Loop& loop, std::unique_ptr<Link> link)
    : loop_(loop),
      link_(std::move(link)),
      max_message_size_(MaxMessageSize(link_->info().slot_size)),
      credits_(link_->info().peer_receive_slots) {}

// Receiving.

void Endpoint::OnReceived(Bytes slot) {
  if (aborted_) return;
  ++slots_received_;
  FlushLater();
  if (absl::Status status = Unpack(slot); !status.ok()) [[unlikely]] {
    Abort(std::move(status));
  }
}

absl::Status Endpoint::Unpack(Bytes slot) {
  ByteReader reader(slot);
  SlotHeader header;
  if (!reader.Get(header.credits, header.flags)) return ProtocolError("a slot without a header");
  switch (credits_.Receive(header.credits)) {
    case Credits::Verdict::kSound:
      break;
    case Credits::Verdict::kSentWithoutCredit:
      return ProtocolError("a slot was sent without a credit");
    case Credits::Verdict::kPromisesTooMany:
      return ProtocolError("more credits than the peer has slots");
  }
  if ((header.flags & SlotHeader::kShortOfCredits) != 0) link_->Grow();

  for (Frame frame; !reader.rest().empty() && !aborted_;) {
    if (!ReadFrame(reader, frame)) return ProtocolError("a frame runs past the end of its slot");
    if (frame.type < FrameType::kFirstOptional) DARPC_RETURN_IF_ERROR(OnFrame(frame));
  }
  return absl::OkStatus();
}

absl::Status Endpoint::ReadStatus(Bytes payload, const Annex& annex) {
  ByteReader reader(payload);
  uint8_t code = 0;
  if (!reader.Get(code)) return absl::UnknownError("the peer gave no reason");
  return WithPayloads(PeerError(code, AsText(reader.rest())), annex.payloads);
}

absl::Status Endpoint::BadFrame(const Frame& frame, std::string_view what) {
  return ProtocolError(Cat(what, " (type ", static_cast<int>(frame.type), ", flags ", frame.flags,
                           ", ", frame.payload.size(), " bytes)"));
}

// Sending.

void Endpoint::WriteAnnex(FrameType type, Ticket ticket, const Metadata& entries) {
  for (Bytes rest = Encoded(entries); !rest.empty();) {
    const Bytes piece = rest.first(std::min(rest.size(), max_message_size_));
    ByteWriter(Write({.type = type, .ticket = ticket}, piece.size())).Put(piece);
    rest = rest.subspan(piece.size());
  }
}

void Endpoint::WriteStatus(const FrameHeader& header, const absl::Status& status) {
  const Metadata payloads = PayloadsOf(status);
  std::string note;
  if (const absl::Status fit = CheckSize("their sum", payloads); fit.ok()) {
    WriteAnnex(FrameType::kPayloads, header.ticket, payloads);
  } else {
    note = Cat(" (its payloads were left out: ", fit.message(), ")");
  }
  const std::string text = Cat(Truncated(MessageOf(status), max_message_size_ - note.size()), note);
  ByteWriter(Write(header, 1 + text.size()))
      .Put(static_cast<uint8_t>(status.code()))
      .Put(AsBytes(text));
}

bool Endpoint::OpenSlot() {
  SealSlot();
  if (!credits_.CanSend()) credits_.Owe(link_->Replenish());
  if (!credits_.CanSend()) return false;
  const std::span<std::byte> slot = link_->Reserve();
  link_was_full_ = slot.empty();
  if (slot.empty()) return false;
  open_slot_ = slot.data();
  room_ = slot.subspan(SlotHeader::kSize);
  return true;
}

void Endpoint::SealSlot() {
  if (open_slot_ == nullptr) return;
  const auto returned = static_cast<uint16_t>(credits_.Spend());
  const uint16_t flags = credits_.available() <= 1 ? SlotHeader::kShortOfCredits : 0;
  ByteWriter(open_slot_).Put(returned).Put(flags);
  link_->Commit(room_.data() - open_slot_);
  open_slot_ = nullptr;
  room_ = {};
  ++slots_sent_;
}

void Endpoint::Flush() {
  credits_.Owe(link_->Replenish());
  for (;;) {
    link_was_full_ = false;
    if (!backlog_.empty()) {
      backlog_.Drain([this](const Frame& frame) {
        std::byte* const at = Claim(FrameHeader::kSize + frame.payload.size());
        if (at == nullptr) return false;
        ByteWriter(WriteFrameHeader(at, frame, frame.payload.size())).Put(frame.payload);
        return true;
      });
    }
    if (backlog_.empty()) OnRoom();
    if (open_slot_ == nullptr && credits_.MustSend()) OpenSlot();
    SealSlot();

    // The doorbell may itself free send slots, and then no completion will say so.
    const bool progressed = std::exchange(slots_flushed_, slots_sent_) != slots_sent_;
    if (progressed) link_->Flush();
    if (!progressed || !link_was_full_) return;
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
  aborted_ = true;
  Unlink();
  OnEnded(std::move(why));
}

}  // namespace darpc::internal
