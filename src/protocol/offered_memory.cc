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

absl::Status CheckTerm(absl::Duration term) {
  return term > absl::ZeroDuration()
             ? absl::OkStatus()
             : absl::InvalidArgumentError("a grant's term must be positive");
}

OfferedMemory::OfferedMemory(Endpoint& endpoint) : endpoint_(endpoint), next_id_(RandomSecret()) {}

// Opening.

Offer OfferedMemory::Add(Buffer buffer, Access access, std::shared_ptr<WrappedMemoryGuard> guard,
                         KeyState key, TimePoint expiry) {
  const Offer offer = {OfferId{next_id_++}, buffer.size(), access};
  Entry& entry = offers_[offer.id];
  entry.buffer = std::move(buffer);
  entry.access = access;
  entry.guard = std::move(guard);
  entry.key = key;
  uint8_t flags = key == KeyState::kOpening ? FrameHeader::kMore : 0;
  if (expiry != kNever) {
    entry.term.emplace([this, id = offer.id] { Revoke(id, [] {}); });
    endpoint_.loop().SetTimer(*entry.term, expiry);
    if (endpoint_.has(kTermFeature)) flags |= FrameHeader::kTerm;
  }
  ByteWriter(endpoint_.Write({FrameType::kOffer, flags, AsTicket(offer.id)}, kOfferSize))
      .Put(offer.size)
      .Put(access);
  return offer;
}

Offer OfferedMemory::Open(Buffer buffer, Access access, std::shared_ptr<WrappedMemoryGuard> guard,
                          TimePoint expiry) {
  const bool registered = SegmentOf(buffer) != nullptr && !buffer.empty();
  const OneSided* const device = registered ? endpoint_.link().one_sided() : nullptr;
  if (device == nullptr || device->keys() == OneSided::Keys::kNone) {
    return Add(std::move(buffer), access, std::move(guard), KeyState::kNone, expiry);
  }
  const Offer offer = Add(buffer, access, std::move(guard), KeyState::kOpening, expiry);
  endpoint_.device().Open(
      std::move(buffer), access,
      [this, id = offer.id](std::optional<RemoteKey> remote) { OnOpened(id, remote); });
  return offer;
}

Offer OfferedMemory::OpenWithContent(Buffer buffer, std::shared_ptr<WrappedMemoryGuard> guard) {
  const Offer offer = Add(std::move(buffer), Access::kRead, std::move(guard), KeyState::kNone);
  const Entry& entry = offers_.at(offer.id);
  entry.TryCopy([&] {
    for (Bytes rest = entry.buffer.bytes(); !rest.empty();) {
      const Bytes piece = rest.first(std::min(rest.size(), endpoint_.BestPieceSize()));
      ByteWriter(endpoint_.Write({.type = FrameType::kContent, .ticket = AsTicket(offer.id)},
                                 piece.size()))
          .Put(piece);
      rest = rest.subspan(piece.size());
    }
  });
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

void OfferedMemory::AwaitEnd(OfferId id, Closure then) {
  const auto found = offers_.find(id);
  found == offers_.end() ? then() : found->second.then.push_back(std::move(then));
}

// An offer without a key is gone by the time that the peer reports on it.
void OfferedMemory::OnReleased(const Frame& frame) {
  uint64_t read = 0;
  uint64_t written = 0;
  if (endpoint_.has(kTermFeature) && ByteReader(frame.payload).Get(read, written)) {
    endpoint_.bulk_bytes().sent += read;
    endpoint_.bulk_bytes().received += written;
  }
  const OfferId id = AsOffer(frame.ticket);
  const auto found = offers_.find(id);
  if (found == offers_.end()) return;
  found->second.released = true;
  Close(id, found->second);
}

void OfferedMemory::Close(OfferId id, Entry& entry) {
  const bool first = !std::exchange(entry.closing, true);
  if (first) ++closing_;
  if (entry.key == KeyState::kNone && entry.pushes == 0) return Remove(id);
  if (first) entry.grace.Start(endpoint_, [this, id] { RevokeKey(id, OneSided::Released::kNo); });
  if (entry.released) RevokeKey(id, OneSided::Released::kYes);
}

void OfferedMemory::RevokeKey(OfferId id, OneSided::Released released) {
  Entry& entry = offers_.at(id);
  if (entry.key != KeyState::kOpen || endpoint_.ended()) return;
  if (endpoint_.link().one_sided()->keys() == OneSided::Keys::kRevocable) {
    entry.key = KeyState::kRevoking;
    endpoint_.device().Revoke(entry.remote, released, [this, id] { Remove(id); });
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
  ByteReader reader(frame.payload);
  if (!reader.Get(request.offset, request.left)) return ProtocolError("a read is cut short");
  const Entry* const entry = FindOpen(request.id);
  if (entry == nullptr) return QueueRequest(request);
  DARPC_RETURN_IF_ERROR(
      CheckUse(entry->buffer, entry->access, Access::kRead, request.offset, request.left));
  RemoteKey target;
  const bool pushes = reader.Get(target.address, target.key) && request.left > 0 &&
                      request.left <= OneSided::kMaxMove && entry->key == KeyState::kNone &&
                      SegmentOf(entry->buffer) != nullptr &&
                      endpoint_.link().one_sided() != nullptr;
  return QueueRequest(request, pushes ? std::optional(target) : std::nullopt);
}

// If the device cannot reach the buffer after all, frames carry the bytes.
void OfferedMemory::Push(PendingRequest& request, RemoteKey target) {
  Entry& entry = offers_.at(request.id);
  ++entry.pushes;
  request.pushing = true;
  endpoint_.device().Start({Direction::kWrite, entry.buffer.Slice(request.offset, request.left),
                            target, /*confirm=*/false},
                           [this, &request, &entry](bool moved) {
                             request.pushing = false;
                             if (moved) request.left = 0;
                             if (HasAnswer()) endpoint_.AddSource(*this);
                             if (--entry.pushes == 0 && entry.closing) Remove(request.id);
                           });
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

absl::Status OfferedMemory::QueueRequest(const PendingRequest& request,
                                         std::optional<RemoteKey> target) {
  if (requests_.size() == kMaxPendingTransfers) {
    return ProtocolError("too many transfers are under way");
  }
  requests_.push_back(request);
  if (target.has_value()) Push(requests_.back(), *target);
  if (HasAnswer()) endpoint_.AddSource(*this);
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
  return HasAnswer();
}

}  // namespace darpc::internal
