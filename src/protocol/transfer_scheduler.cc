#include "src/protocol/transfer_scheduler.h"

#include <algorithm>

#include "src/base/buffer_pool.h"
#include "src/base/errors.h"
#include "src/base/segment.h"

namespace darpc::internal {

using Path = Transfer::Path;

// The peer's offers.

std::optional<Offer> TransferScheduler::Find(OfferId id) const {
  const auto found = remotes_.find(id);
  if (found == remotes_.end() || found->second.released) return std::nullopt;
  return found->second.offer;
}

absl::Status TransferScheduler::OnOffer(const Frame& frame) {
  Offer offer = {AsOffer(frame.ticket)};
  if (!ByteReader(frame.payload).Get(offer.size, offer.access) || !IsAccess(offer.access)) {
    return ProtocolError("an offer is malformed");
  }
  // The peer no longer counts the offers that this side's device is still working on.
  if (remotes_.size() >= kMaxOffers + moves_.size()) {
    return ProtocolError("too many offers are open");
  }
  const auto [place, added] = remotes_.try_emplace(offer.id);
  if (!added) return ProtocolError("an offer is made twice");
  place->second.offer = offer;
  place->second.charge = MemoryCharge(endpoint_.account(), sizeof(Remote));
  place->second.key_awaited = (frame.flags & FrameHeader::kMore) != 0;
  place->second.has_term = endpoint_.has(kTermFeature) && (frame.flags & FrameHeader::kTerm) != 0;
  if (place->second.has_term) ++offers_with_term_;
  return absl::OkStatus();
}

absl::Status TransferScheduler::OnKey(const Frame& frame) {
  const auto found = remotes_.find(AsOffer(frame.ticket));
  if (found == remotes_.end()) return absl::OkStatus();
  Remote& remote = found->second;
  if (!std::exchange(remote.key_awaited, false)) return ProtocolError("a key was not announced");
  if (const OneSided* const device = endpoint_.link().one_sided()) {
    if (RemoteKey key; ByteReader(frame.payload).Get(key.address, key.key)) remote.key = key;
    remote.may_push = endpoint_.has(kBulkFeature) && device->keys() == OneSided::Keys::kRevocable;
  }
  while (!remote.awaiting_key.empty()) Queue(remote.awaiting_key.PopFront(), Path::kDirect);
  Issue();
  return absl::OkStatus();
}

// The content only saves a round trip, so a server that is short of memory drops it.
absl::Status TransferScheduler::OnContent(const Frame& frame) {
  const auto found = remotes_.find(AsOffer(frame.ticket));
  const std::shared_ptr<MemoryAccount>& account = endpoint_.account();
  if (found == remotes_.end() || account == nullptr || !endpoint_.has(kBulkFeature))
    return BadFrame(frame);
  Remote& remote = found->second;
  const size_t size = remote.offer.size;
  if (size > kMaxContentSize || remote.offer.access != Access::kRead || frame.payload.empty() ||
      frame.payload.size() > size - remote.content_received) {
    return BadFrame(frame, "the content does not fit its offer");
  }
  if (remote.content_received == 0 && !account->ShouldWait() && account->CheckRoom(size).ok()) {
    remote.content.reserve(size);
    remote.charge.Resize(sizeof(Remote) + size);
  }
  if (remote.content.capacity() > 0) {
    remote.content.insert(remote.content.end(), frame.payload.begin(), frame.payload.end());
  }
  remote.content_received += frame.payload.size();
  return absl::OkStatus();
}

void TransferScheduler::Release(OfferId id) {
  const auto found = remotes_.find(id);
  if (found == remotes_.end() || std::exchange(found->second.released, true)) return;
  for (const auto& transfer : std::exchange(found->second.transfers, {})) transfer->Finish(gone_);
  ForgetIfIdle(id);
}

void TransferScheduler::OnRegionDropped(OfferId id) {
  Remote& remote = remotes_.at(id);
  remote.dropped = remote.has_term;
  if (remote.dropped && remote.transfers.empty()) Release(id);
}

void TransferScheduler::ReleaseDropped() {
  for (const OfferId id : std::exchange(to_release_, {})) Release(id);
}

void TransferScheduler::ForgetIfIdle(OfferId id) {
  const Remote& remote = remotes_.at(id);
  if (!remote.released || remote.moves > 0) return;
  const uint64_t read = remote.bytes_read;
  const uint64_t written = remote.bytes_written;
  if (remote.has_term) --offers_with_term_;
  remotes_.erase(id);
  const FrameHeader header = {.type = FrameType::kReleased, .ticket = AsTicket(id)};
  const size_t size = endpoint_.has(kTermFeature) ? sizeof read + sizeof written : 0;
  std::byte* payload = endpoint_.TryWrite(header, size);
  if (payload != nullptr) {
    unsent_releases_ = 0;
  } else if (++unsent_releases_ <= size_t{4} * kMaxOffers) {
    payload = endpoint_.Write(header, size);
  } else {
    return endpoint_.Abort(absl::ResourceExhaustedError("the peer makes offers and does not read"));
  }
  if (size > 0) ByteWriter(payload).Put(read).Put(written);
}

void TransferScheduler::End(const absl::Status& why) {
  for (const Chunk& chunk : std::exchange(moves_, {})) chunk.transfer->OnChunkOver();
  for (auto& [id, remote] : remotes_) {
    for (const auto& transfer : std::exchange(remote.transfers, {})) transfer->Finish(why);
  }
  remotes_.clear();
  framed_.clear();
}

// Scheduling.

void TransferScheduler::Start(const std::shared_ptr<Transfer>& transfer) {
  const std::optional<Offer> offer = Find(transfer->spec.offer);
  const absl::Status status = offer.has_value() ? CheckTransfer(*offer, transfer->spec) : gone_;
  if (!status.ok() || transfer->spec.local.empty()) return transfer->Finish(status);
  Remote& remote = remotes_.at(offer->id);
  if (const TimePoint deadline = std::min(transfer->deadline, remote.deadline);
      deadline != kNever) {
    if (deadline <= endpoint_.loop().clock().Now()) return transfer->Expire();
    endpoint_.loop().SetTimer(transfer->timer, deadline);
  }
  transfer->owner = this;
  remote.transfers.insert(transfer);
  ++under_way_;
  if (remote.content.size() == offer->size) {
    CopyToLocal({transfer, 0, 0},
                Bytes(remote.content).subspan(transfer->spec.offset, transfer->spec.local.size()));
    return transfer->Finish(absl::OkStatus());
  }
  endpoint_.WatchPeer();
  if (remote.key_awaited) return remote.awaiting_key.PushBack(*transfer);
  Queue(*transfer, Path::kDirect);
  Issue();
}

void TransferScheduler::Remove(const std::shared_ptr<Transfer>& transfer, size_t moved) {
  Remote& remote = remotes_.at(transfer->spec.offer);
  const bool read = transfer->spec.direction == Direction::kRead;
  (read ? remote.bytes_read : remote.bytes_written) += moved;
  (read ? endpoint_.bulk_bytes().received : endpoint_.bulk_bytes().sent) += moved;
  remote.transfers.erase(transfer);
  // The release waits for the timer, because the callers of this method still use the record.
  if (remote.dropped && remote.transfers.empty()) {
    to_release_.push_back(remote.offer.id);
    endpoint_.loop().SetTimer(release_timer_, endpoint_.loop().clock().Now());
  }
  // A draining connection may be waiting for this transfer.
  if (--under_way_ == 0 && !endpoint_.ended()) endpoint_.FlushLater();
}

// Queues the whole transfer on `path`, or on the next slower path that it can use.
void TransferScheduler::Queue(Transfer& transfer, Path path) {
  const Remote& remote = remotes_.at(transfer.spec.offer);
  const bool registered = SegmentOf(transfer.spec.local) != nullptr;
  if (!remote.key.has_value()) {
    const bool pushes = path == Path::kDirect && registered && remote.may_push &&
                        transfer.spec.direction == Direction::kRead;
    path = pushes ? Path::kPushed : Path::kFramed;
  } else if (path == Path::kDirect && !registered) {
    path = Path::kStaged;
  }
  transfer.path = path;
  transfer.path_refused = false;
  transfer.issued = 0;
  (remote.key.has_value() && path != Path::kFramed ? for_device_ : for_frames_).PushBack(transfer);
}

bool TransferScheduler::DeviceHasRoom() const {
  const OneSided::Capacity capacity = endpoint_.link().one_sided()->capacity();
  return moves_.size() < capacity.moves && moving_bytes_ < capacity.bytes;
}

void TransferScheduler::Issue() {
  while (!for_device_.empty() && DeviceHasRoom()) StartMove(NextChunk(for_device_));
  while (!for_frames_.empty() && framed_.size() + opening_pushes_ < kMaxPendingTransfers) {
    if (for_frames_.front().path == Path::kPushed) {
      StartPush(NextChunk(for_frames_));
    } else {
      framed_.push_back({NextChunk(for_frames_)});
      endpoint_.AddSource(*this);
    }
  }
}

TransferScheduler::Chunk TransferScheduler::NextChunk(List<Transfer>& queue) {
  Transfer& transfer = queue.PopFront();
  const size_t left = transfer.spec.local.size() - transfer.issued;
  const size_t size = std::min(left, OneSided::kMaxMove);
  if (size < left) queue.PushBack(transfer);
  ++transfer.chunks_in_flight;
  return {transfer.Share(), std::exchange(transfer.issued, transfer.issued + size), size};
}

void TransferScheduler::OnChunkDone(Transfer& transfer) {
  transfer.OnChunkOver();
  if (transfer.chunks_in_flight > 0 || transfer.owner == nullptr || transfer.linked()) return;
  if (!transfer.path_refused) return transfer.Finish(absl::OkStatus());
  Queue(transfer, transfer.path == Path::kDirect ? Path::kStaged : Path::kFramed);
}

void TransferScheduler::CopyToLocal(const Chunk& chunk, Bytes bytes) {
  Transfer& transfer = *chunk.transfer;
  transfer.TryCopy(
      [&] { ByteWriter(transfer.spec.local.mutable_bytes().data() + chunk.offset).Put(bytes); });
}

// Transfers by the device.

void TransferScheduler::StartMove(Chunk chunk) {
  Transfer& transfer = *chunk.transfer;
  const TransferSpec& spec = transfer.spec;
  Buffer local = spec.local.Slice(chunk.offset, chunk.size);
  Buffer staging;
  if (transfer.path == Path::kStaged) {
    staging = TakeFromBufferPool(chunk.size).value_or(Buffer());
    if (staging.empty()) return OnMoved(chunk, staging, /*moved=*/false);
    const auto fill = [&] { ByteWriter(staging.mutable_bytes().data()).Put(local.bytes()); };
    if (spec.direction == Direction::kWrite && !transfer.TryCopy(fill)) {
      return transfer.Finish(CancelledByOwner());
    }
    local = staging;
  }
  const RemoteKey key = *remotes_.at(spec.offer).key;
  const RemoteKey at = {key.address + spec.offset + chunk.offset, key.key};
  const bool last = transfer.issued == spec.local.size();
  endpoint_.device().Start({spec.direction, std::move(local), at, /*confirm=*/last},
                           [this, move = AddMove(std::move(chunk)), staging = std::move(staging)](
                               bool moved) { EndMove(move, staging, moved); });
}

void TransferScheduler::StartPush(Chunk chunk) {
  const TransferSpec& spec = chunk.transfer->spec;
  Buffer local = spec.local.Slice(chunk.offset, chunk.size);
  ++opening_pushes_;
  endpoint_.device().Open(std::move(local), Access::kWrite,
                          [this, move = AddMove(std::move(chunk))](std::optional<RemoteKey> key) {
                            --opening_pushes_;
                            if (!key.has_value()) return EndMove(move, {}, /*moved=*/false);
                            framed_.push_back({*move, FramedChunk::Push{move, *key}});
                            endpoint_.AddSource(*this);
                          });
}

void TransferScheduler::RevokePushes(const Transfer& transfer) {
  for (FramedChunk& chunk : framed_) {
    if (chunk.transfer.get() == &transfer && chunk.push.has_value()) {
      RevokePush(*chunk.push, OneSided::Released::kNo);
    }
  }
}

void TransferScheduler::RevokePush(FramedChunk::Push& push, OneSided::Released released) {
  if (const std::optional<Move> move = std::exchange(push.move, std::nullopt)) {
    endpoint_.device().Revoke(push.key, released,
                              [this, move = *move] { EndMove(move, {}, /*moved=*/true); });
  }
}

TransferScheduler::Move TransferScheduler::AddMove(Chunk chunk) {
  ++remotes_.at(chunk.transfer->spec.offer).moves;
  moving_bytes_ += chunk.size;
  return moves_.insert(moves_.end(), std::move(chunk));
}

void TransferScheduler::EndMove(Move move, const Buffer& staging, bool moved) {
  const Chunk chunk = std::move(*move);
  const OfferId id = chunk.transfer->spec.offer;
  moves_.erase(move);
  moving_bytes_ -= chunk.size;
  ++progress_;
  --remotes_.at(id).moves;
  OnMoved(chunk, staging, moved);
  ForgetIfIdle(id);
  Issue();
}

void TransferScheduler::OnMoved(const Chunk& chunk, const Buffer& staging, bool moved) {
  Transfer& transfer = *chunk.transfer;
  if (!moved) {
    transfer.path_refused = true;
    transfer.Unlink();
  } else if (transfer.spec.direction == Direction::kRead) {
    CopyToLocal(chunk, staging.bytes());
  }
  OnChunkDone(transfer);
}

// Transfers by frames.

bool TransferScheduler::Emit() {
  FramedChunk& chunk = framed_[framed_sent_];
  const TransferSpec& spec = chunk.transfer->spec;
  if (chunk.transfer->owner == nullptr) chunk.size = 0;  // The transfer has ended.
  const Ticket ticket = AsTicket(spec.offer);
  const uint64_t offset = spec.offset + chunk.offset;
  if (spec.direction == Direction::kRead) {
    ByteWriter writer(endpoint_.Write({.type = FrameType::kRead, .ticket = ticket},
                                      2 * sizeof offset + (chunk.push.has_value() ? kKeySize : 0)));
    writer.Put(offset).Put(uint64_t{chunk.size});
    if (chunk.push.has_value()) writer.Put(chunk.push->key.address).Put(chunk.push->key.key);
    return ++framed_sent_ < framed_.size();
  }
  const auto send = [&](Bytes bytes, uint8_t flags) {
    ByteWriter(endpoint_.Write({FrameType::kWrite, flags, ticket}, sizeof offset + bytes.size()))
        .Put(offset)
        .Put(bytes);
  };
  const size_t size = std::min(chunk.size, endpoint_.room() - sizeof offset);
  const bool sent = chunk.transfer->TryCopy([&] {
    send(spec.local.bytes().subspan(chunk.offset, size),
         size < chunk.size ? FrameHeader::kMore : 0);
  });
  if (!sent) send({}, 0);
  chunk.offset += size;
  chunk.size = sent ? chunk.size - size : 0;
  return chunk.size > 0 || ++framed_sent_ < framed_.size();
}

absl::Status TransferScheduler::OnData(const Frame& frame) {
  // A write that has been sent has no size left.
  if (framed_sent_ == 0 || frame.payload.size() > framed_.front().size) {
    return ProtocolError("data that was not asked for");
  }
  Chunk& chunk = framed_.front();
  CopyToLocal(chunk, frame.payload);
  chunk.offset += frame.payload.size();
  chunk.size -= frame.payload.size();
  return absl::OkStatus();
}

absl::Status TransferScheduler::OnDone(const Frame& frame) {
  const bool refused = (frame.flags & FrameHeader::kNotRun) != 0;
  if (framed_sent_ == 0 ||
      (!refused && !framed_.front().push.has_value() && framed_.front().size > 0)) {
    return ProtocolError("a transfer is done before its time");
  }
  FramedChunk chunk = std::move(framed_.front());
  framed_.pop_front();
  --framed_sent_;
  if (refused) chunk.transfer->Finish(gone_);
  if (chunk.push.has_value()) {
    RevokePush(*chunk.push, OneSided::Released::kYes);
  } else {
    OnChunkDone(*chunk.transfer);
  }
  Issue();
  return absl::OkStatus();
}

}  // namespace darpc::internal
