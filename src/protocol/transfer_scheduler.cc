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
  place->second.key_awaited = (frame.flags & FrameHeader::kMore) != 0;
  return absl::OkStatus();
}

absl::Status TransferScheduler::OnKey(const Frame& frame) {
  const auto found = remotes_.find(AsOffer(frame.ticket));
  if (found == remotes_.end()) return absl::OkStatus();
  Remote& remote = found->second;
  if (!std::exchange(remote.key_awaited, false)) return ProtocolError("a key was not announced");
  if (RemoteKey key; ByteReader(frame.payload).Get(key.address, key.key) &&
                     endpoint_.link().one_sided() != nullptr) {
    remote.key = key;
  }
  while (!remote.awaiting_key.empty()) Queue(remote.awaiting_key.PopFront(), Path::kDirect);
  Issue();
  return absl::OkStatus();
}

void TransferScheduler::Release(OfferId id) {
  const auto found = remotes_.find(id);
  if (found == remotes_.end() || std::exchange(found->second.released, true)) return;
  for (const auto& transfer : std::exchange(found->second.transfers, {})) transfer->Finish(gone_);
  ForgetIfIdle(id);
}

void TransferScheduler::ForgetIfIdle(OfferId id) {
  if (const Remote& remote = remotes_.at(id); !remote.released || remote.moves > 0) return;
  remotes_.erase(id);
  const FrameHeader header = {.type = FrameType::kReleased, .ticket = AsTicket(id)};
  if (endpoint_.TryWrite(header, 0) != nullptr) {
    unsent_releases_ = 0;
  } else if (++unsent_releases_ <= size_t{4} * kMaxOffers) {
    endpoint_.Write(header, 0);
  } else {
    endpoint_.Abort(absl::ResourceExhaustedError("the peer makes offers and does not read"));
  }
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
  endpoint_.WatchPeer();
  if (remote.key_awaited) return remote.awaiting_key.PushBack(*transfer);
  Queue(*transfer, Path::kDirect);
  Issue();
}

void TransferScheduler::Remove(const std::shared_ptr<Transfer>& transfer) {
  remotes_.at(transfer->spec.offer).transfers.erase(transfer);
  // A draining connection may be waiting for this transfer.
  if (--under_way_ == 0 && !endpoint_.ended()) endpoint_.FlushLater();
}

// Queues the whole transfer on `path`, or on the next slower path that it can use.
void TransferScheduler::Queue(Transfer& transfer, Path path) {
  if (path == Path::kDirect && SegmentOf(transfer.spec.local) == nullptr) path = Path::kStaged;
  if (!remotes_.at(transfer.spec.offer).key.has_value()) path = Path::kFramed;
  transfer.path = path;
  transfer.path_refused = false;
  transfer.issued = 0;
  (path == Path::kFramed ? for_frames_ : for_device_).PushBack(transfer);
}

void TransferScheduler::Issue() {
  while (!for_device_.empty() && std::ssize(moves_) < endpoint_.link().one_sided()->permits()) {
    StartMove(NextChunk(for_device_));
  }
  while (!for_frames_.empty() && framed_.size() < kMaxPendingTransfers) {
    framed_.push_back(NextChunk(for_frames_));
    endpoint_.AddSource(*this);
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
  Remote& remote = remotes_.at(spec.offer);
  const RemoteKey at = {remote.key->address + spec.offset + chunk.offset, remote.key->key};
  const bool last = transfer.issued == spec.local.size();
  ++remote.moves;
  const auto move = moves_.insert(moves_.end(), std::move(chunk));
  endpoint_.link().one_sided()->Start(
      {spec.direction, std::move(local), at, /*confirm=*/last},
      [this, id = spec.offer, move, staging = std::move(staging)](bool moved) {
        const Chunk done = std::move(*move);
        moves_.erase(move);
        ++progress_;
        --remotes_.at(id).moves;
        OnMoved(done, staging, moved);
        ForgetIfIdle(id);
        Issue();
      });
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
  Chunk& chunk = framed_[framed_sent_];
  const TransferSpec& spec = chunk.transfer->spec;
  if (chunk.transfer->owner == nullptr) chunk.size = 0;  // The transfer has ended.
  const Ticket ticket = AsTicket(spec.offer);
  const uint64_t offset = spec.offset + chunk.offset;
  if (spec.direction == Direction::kRead) {
    ByteWriter(endpoint_.Write({.type = FrameType::kRead, .ticket = ticket}, 2 * sizeof offset))
        .Put(offset)
        .Put(uint64_t{chunk.size});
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
  if (framed_sent_ == 0 || (!refused && framed_.front().size > 0)) {
    return ProtocolError("a transfer is done before its time");
  }
  const std::shared_ptr<Transfer> transfer = std::move(framed_.front().transfer);
  framed_.pop_front();
  --framed_sent_;
  if (refused) transfer->Finish(gone_);
  OnChunkDone(*transfer);
  Issue();
  return absl::OkStatus();
}

}  // namespace darpc::internal
