#include "src/protocol/offered_memory.h"

#include <algorithm>

#include "src/base/errors.h"
#include "src/base/random.h"
#include "src/base/segment.h"

namespace darpc::internal {
namespace {

// The peer knows the offer's size and rights, so exceeding them is a protocol error. A device would
// break the connection too.
absl::Status CheckUse(const Buffer& buffer, Access granted, Access wanted, uint64_t offset,
                      uint64_t size) {
  if (!Allows(granted, wanted)) return ProtocolError("a transfer lacks the right");
  if (offset > buffer.size() || size > buffer.size() - offset) {
    return ProtocolError("a transfer is out of bounds");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckOffer(const Buffer& buffer, Access access) {
  if (!IsAccess(access)) return absl::InvalidArgumentError("the access is none of darpc::Access");
  if (Allows(access, Access::kWrite) && !buffer.writable()) {
    return absl::InvalidArgumentError("write access was asked for, but the buffer is const");
  }
  return absl::OkStatus();
}

OfferedMemory::OfferedMemory(Endpoint& endpoint) : endpoint_(endpoint), next_id_(RandomSecret()) {}

// Opening.

Offer OfferedMemory::Open(Buffer buffer, Access access, std::shared_ptr<WrappedMemoryGuard> guard) {
  const Offer offer = {OfferId{next_id_++}, buffer.size(), access};
  Entry& entry = offers_[offer.id];
  entry.buffer = std::move(buffer);
  entry.access = access;
  entry.guard = std::move(guard);
  const bool registered = SegmentOf(entry.buffer) != nullptr && offer.size > 0;
  OneSided* const device = registered ? endpoint_.link().one_sided() : nullptr;
  if (device != nullptr && device->keys() != OneSided::Keys::kNone) {
    entry.key = KeyState::kOpening;
    device->Open(entry.buffer, access,
                 [this, id = offer.id](std::optional<RemoteKey> remote) { OnOpened(id, remote); });
  }
  const uint8_t flags = entry.key == KeyState::kOpening ? FrameHeader::kMore : 0;
  ByteWriter(endpoint_.Write({FrameType::kOffer, flags, AsTicket(offer.id)}, kOfferSize))
      .Put(offer.size)
      .Put(access);
  return offer;
}

void OfferedMemory::OnOpened(OfferId id, std::optional<RemoteKey> remote) {
  Entry& entry = offers_.at(id);
  entry.key = remote.has_value() ? KeyState::kOpen : KeyState::kNone;
  entry.remote = remote.value_or(RemoteKey());
  if (entry.closing) {
    entry.released = true;  // The peer never received this key.
    return Close(id, entry);
  }
  ByteWriter writer(endpoint_.Write({.type = FrameType::kKey, .ticket = AsTicket(id)},
                                    remote.has_value() ? kKeySize : 0));
  if (remote.has_value()) writer.Put(remote->address).Put(remote->key);
}

// Revoking.

void OfferedMemory::Revoke(OfferId id, Closure then) {
  const auto found = offers_.find(id);
  if (found == offers_.end()) return then();
  Entry& entry = found->second;
  entry.then.push_back(std::move(then));
  if (entry.closing) return;
  endpoint_.Write({.type = FrameType::kRevoke, .ticket = AsTicket(id)}, 0);
  Close(id, entry);
}

void OfferedMemory::OnReleased(OfferId id) {
  const auto found = offers_.find(id);
  if (found == offers_.end()) return;
  found->second.released = true;
  Close(id, found->second);
}

void OfferedMemory::Close(OfferId id, Entry& entry) {
  const bool first = !std::exchange(entry.closing, true);
  if (first) ++closing_;
  if (entry.key == KeyState::kNone) return Remove(id);
  if (first) entry.grace.Start(endpoint_, [this, id] { RevokeKey(id, OneSided::Released::kNo); });
  if (entry.released) RevokeKey(id, OneSided::Released::kYes);
}

void OfferedMemory::RevokeKey(OfferId id, OneSided::Released released) {
  Entry& entry = offers_.at(id);
  if (entry.key != KeyState::kOpen || endpoint_.ended()) return;
  OneSided& device = *endpoint_.link().one_sided();
  if (device.keys() == OneSided::Keys::kRevocable) {
    entry.key = KeyState::kRevoking;
    device.Revoke(entry.remote, released, [this, id] { Remove(id); });
  } else if (released == OneSided::Released::kYes) {
    Remove(id);
  }
}

void OfferedMemory::Remove(OfferId id) {
  std::vector<Closure> then = std::move(offers_.at(id).then);
  offers_.erase(id);
  --closing_;
  endpoint_.FlushLater();  // A call may be waiting for the room.
  for (Closure& task : then) task();
}

void OfferedMemory::End() {
  std::vector<Closure> then;
  for (auto& [id, entry] : offers_) std::ranges::move(entry.then, std::back_inserter(then));
  offers_.clear();
  closing_ = 0;
  for (Closure& task : then) task();
}

// Serving frames.

const OfferedMemory::Entry* OfferedMemory::FindOpen(OfferId id) const {
  const auto found = offers_.find(id);
  return found != offers_.end() && !found->second.closing ? &found->second : nullptr;
}

absl::Status OfferedMemory::OnRead(const Frame& frame) {
  PendingRequest request = {AsOffer(frame.ticket)};
  if (!ByteReader(frame.payload).Get(request.offset, request.left)) {
    return ProtocolError("a read is cut short");
  }
  if (const Entry* entry = FindOpen(request.id)) {
    DARPC_RETURN_IF_ERROR(
        CheckUse(entry->buffer, entry->access, Access::kRead, request.offset, request.left));
  }
  return QueueRequest(request);
}

absl::Status OfferedMemory::OnWrite(const Frame& frame) {
  ByteReader reader(frame.payload);
  uint64_t offset = 0;
  if (!reader.Get(offset)) return ProtocolError("a write is cut short");
  KeepAsRead();
  const Entry* const entry = FindOpen(AsOffer(frame.ticket));
  bool written = false;
  if (entry != nullptr) {
    DARPC_RETURN_IF_ERROR(
        CheckUse(entry->buffer, entry->access, Access::kWrite, offset, reader.rest().size()));
    written = entry->TryCopy(
        [&] { ByteWriter(entry->buffer.mutable_bytes().data() + offset).Put(reader.rest()); });
  }
  // An offer never reopens, so if the last piece was written, every earlier piece was too.
  if ((frame.flags & FrameHeader::kMore) != 0) return absl::OkStatus();
  return QueueRequest({.id = AsOffer(frame.ticket), .refused = !written});
}

absl::Status OfferedMemory::QueueRequest(const PendingRequest& request) {
  if (requests_.size() == kMaxPendingTransfers) {
    return ProtocolError("too many transfers are under way");
  }
  requests_.push_back(request);
  endpoint_.AddSource(*this);
  return absl::OkStatus();
}

bool OfferedMemory::Emit() {
  PendingRequest& request = requests_.front();
  const Entry* const entry = request.left > 0 ? FindOpen(request.id) : nullptr;
  const auto send_next = [&] {
    const size_t size = std::min<uint64_t>(request.left, endpoint_.room());
    ByteWriter(endpoint_.Write({.type = FrameType::kData, .ticket = AsTicket(request.id)}, size))
        .Put(entry->buffer.bytes().subspan(request.offset, size));
    request.offset += size;
    request.left -= size;
  };
  if (entry != nullptr && entry->TryCopy(send_next)) return true;
  const uint8_t flags = request.refused || request.left > 0 ? FrameHeader::kNotRun : 0;
  endpoint_.Write({FrameType::kDone, flags, AsTicket(request.id)}, 0);
  requests_.pop_front();
  return !requests_.empty();
}

}  // namespace darpc::internal
