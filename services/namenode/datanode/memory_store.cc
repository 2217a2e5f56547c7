#include "services/namenode/datanode/memory_store.h"

#include <cstring>
#include <optional>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "services/namenode/common/identity.h"

namespace namenode {
namespace {

// Up to this size, a core zeroes a block faster than it could hand the job to a worker.
constexpr uint32_t kMaxToZeroOnCore = 128 << 10;

constexpr int kMaxToRelease = 65536;

// The queue is in effect unlimited, since the server bounds the calls that wait.
constexpr int kMaxQueue = 1 << 20;

darpc::Buffer WithReservation(const darpc::Buffer& memory,
                              CapacityTracker::Reservation reservation) {
  return memory.Lend([reservation = std::move(reservation)] {});
}

}  // namespace

absl::StatusOr<std::unique_ptr<BlockStore>> MemoryStore::Open(uint64_t capacity,
                                                              size_t max_grants) {
  auto zeroers = darpc::WorkerPool::Start({.threads = 4, .max_queued = kMaxQueue});
  if (!zeroers.ok()) return zeroers.status();
  auto compactor = darpc::WorkerPool::Start({.threads = 1, .max_queued = kMaxQueue});
  if (!compactor.ok()) return compactor.status();
  return absl::WrapUnique<BlockStore>(
      new MemoryStore(capacity, max_grants, *std::move(zeroers), *std::move(compactor)));
}

MemoryStore::MemoryStore(uint64_t capacity, size_t max_grants, darpc::WorkerPool zeroers,
                         darpc::WorkerPool compactor)
    : BlockStore(RandomId<DatanodeId>(), NamespaceId::kNone, Position()),
      max_grants_(max_grants),
      capacity_(std::make_shared<CapacityTracker>(capacity)),
      arena_(std::make_shared<Arena>(capacity)),
      zeroers_(std::move(zeroers)),
      compactor_(std::move(compactor)) {}

absl::Status MemoryStore::BeginWrite(darpc::Context& context, const BeginWriteRequest& request,
                                     BlockGrant& reply) {
  const auto admitted = ReserveBlock(ConnectionId{context.connection().id()}, request);
  if (!admitted.ok()) co_return admitted.status();
  const BlockId id{request.block().block_id()};
  absl::StatusOr<darpc::Buffer> zeros = co_await AllocateZeroed(id, request.bytes());

  const MutexLock lock(mutex_);
  Block& block = **admitted;
  if (block.state == Block::State::kFreed) co_return FreedWhileWritten(id);
  const absl::Status opened =
      zeros.ok() ? GrantWriteAccess(context.connection(), block, *zeros, reply) : zeros.status();
  if (!opened.ok()) Discard(id);
  co_return opened;
}

absl::StatusOr<std::shared_ptr<MemoryStore::Block>> MemoryStore::ReserveBlock(
    ConnectionId writer, const BeginWriteRequest& request) {
  const BlockId id{request.block().block_id()};
  if (absl::Status valid = CheckNewBlock(id, request.bytes()); !valid.ok()) return valid;
  const MutexLock lock(mutex_);
  if (absl::Status ours = CheckTarget(request.block()); !ours.ok()) return ours;
  if (blocks_.contains(id)) return BlockExists(id);
  if (absl::Status allowed = CheckQuota(writer); !allowed.ok()) return allowed;
  absl::StatusOr<CapacityTracker::Reservation> reservation =
      capacity_->Reserve(id, request.bytes());
  if (!reservation.ok()) return reservation.status();

  auto block = std::make_shared<Block>(
      Block{.id = id, .bytes = request.bytes(), .reservation = *std::move(reservation)});
  block->grants.try_emplace(writer);
  granted_[writer].insert(id);
  return blocks_[id] = std::move(block);
}

darpc::Task<darpc::Buffer> MemoryStore::AllocateZeroed(BlockId id, uint32_t bytes) {
  std::optional<darpc::Buffer> memory = arena_->TryAllocate(id, bytes);
  if (!memory.has_value()) {
    auto made =
        co_await compactor_.Run([this, id, bytes] { return CompactAndAllocate(id, bytes); });
    if (!made.ok()) co_return made.status();
    memory = *std::move(made);
  }
  const auto zero = [memory = *std::move(memory)] {
    std::memset(memory.mutable_bytes().data(), 0, memory.size());
    return memory;
  };
  if (bytes <= kMaxToZeroOnCore) co_return zero();
  darpc::Future<darpc::Buffer> zeroed = zeroers_.Run(zero);
  co_return co_await zeroed;
}

absl::Status MemoryStore::GrantWriteAccess(darpc::Connection& writer, Block& block,
                                           const darpc::Buffer& zeros, BlockGrant& reply) {
  block.data = WithReservation(zeros, block.reservation);
  absl::StatusOr<darpc::Grant> grant = writer.GrantAccess(block.data, darpc::Access::kReadWrite);
  if (!grant.ok()) return grant.status();
  reply.set_handle(grant->handle());
  block.grants.at(ConnectionId{writer.id()}) = *std::move(grant);
  block.state = Block::State::kWriting;
  return absl::OkStatus();
}

absl::Status MemoryStore::Seal(darpc::Context& context, const BlockName& name,
                               DataNodeDone& /*reply*/) {
  const ConnectionId writer{context.connection().id()};
  const BlockId id{name.block_id()};
  MutexLock lock(mutex_);
  if (absl::Status ours = CheckTarget(name); !ours.ok()) co_return ours;
  const std::shared_ptr<Block> block = Find(id);
  if (block == nullptr) co_return NoSuchBlock(id);
  if (block->state == Block::State::kSealed) co_return absl::OkStatus();
  if (block->state != Block::State::kWriting || !block->grants.contains(writer)) {
    co_return absl::FailedPreconditionError(
        absl::StrCat("this connection has no grant to write block ", Raw(id)));
  }
  darpc::Future<> revoking = block->grants.at(writer).Revoke();
  lock.Unlock();

  if (absl::Status revoked = co_await revoking; !revoked.ok()) co_return revoked;

  lock.Lock();
  if (block->state == Block::State::kFreed) co_return FreedWhileWritten(id);
  if (std::exchange(block->state, Block::State::kSealed) == Block::State::kWriting) {
    EndGrant(*block, writer);
  }
  co_return absl::OkStatus();
}

absl::Status MemoryStore::BeginRead(darpc::Context& context, const BlockName& name,
                                    BlockGrant& reply) {
  const ConnectionId reader{context.connection().id()};
  const BlockId id{name.block_id()};
  const MutexLock lock(mutex_);
  if (absl::Status ours = CheckTarget(name); !ours.ok()) return ours;
  const std::shared_ptr<Block> block = Find(id);
  if (block == nullptr || block->state != Block::State::kSealed) return NoSuchBlock(id);
  if (!block->grants.contains(reader)) {
    if (absl::Status allowed = CheckQuota(reader); !allowed.ok()) return allowed;
    auto grant = context.connection().GrantAccess(block->data, darpc::Access::kRead);
    if (!grant.ok()) return grant.status();
    block->grants.emplace(reader, *std::move(grant));
    granted_[reader].insert(id);
  }
  reply.set_handle(block->grants.at(reader).handle());
  return absl::OkStatus();
}

absl::Status MemoryStore::Release(darpc::Context& context, const ReleaseRequest& request,
                                  DataNodeDone& /*reply*/) {
  if (request.block_ids_size() > kMaxToRelease) {
    return absl::InvalidArgumentError(
        absl::StrCat("one call releases at most ", kMaxToRelease, " blocks"));
  }
  for (const uint64_t id : request.block_ids()) {
    const MutexLock lock(mutex_);
    const std::shared_ptr<Block> block = Find(BlockId{id});
    if (block != nullptr && block->state == Block::State::kSealed) {
      EndGrant(*block, ConnectionId{context.connection().id()});
    }
  }
  return absl::OkStatus();
}

absl::Status MemoryStore::ListBlocks(darpc::Context& /*context*/, const ListBlocksRequest& request,
                                     ListBlocksReply& reply) {
  const MutexLock lock(mutex_);
  if (absl::Status ours = CheckTarget(request); !ours.ok()) return ours;
  for (auto next = blocks_.upper_bound(BlockId{request.after()});
       next != blocks_.end() && reply.blocks_size() < kMaxBlocksListed; ++next) {
    const Block& block = *next->second;
    if (block.state != Block::State::kSealed) continue;
    ListBlocksReply::Stored& stored = *reply.add_blocks();
    stored.set_id(Raw(block.id));
    stored.set_bytes(block.data.size());
  }
  return absl::OkStatus();
}

absl::StatusOr<darpc::Buffer> MemoryStore::CompactAndAllocate(BlockId id, uint32_t bytes) {
  if (std::optional<darpc::Buffer> gap = arena_->TryAllocate(id, bytes)) return *std::move(gap);
  for (const Arena::Allocation& allocation : arena_->BeginCompaction()) Relocate(allocation);
  return arena_->Allocate(id, bytes);
}

// A sealed block never changes, so its current readers keep using the old copy. A block that cannot
// move yet is tried again at the next compaction.
void MemoryStore::Relocate(const Arena::Allocation& allocation) {
  MutexLock lock(mutex_);
  const std::shared_ptr<Block> block = Find(allocation.block);
  if (block == nullptr || block->state != Block::State::kSealed) return;
  const darpc::Buffer old = block->data;
  if (old.bytes().data() != allocation.start) return;
  lock.Unlock();

  const absl::StatusOr<darpc::Buffer> fresh = arena_->Allocate(allocation.block, old.size());
  if (!fresh.ok()) return;
  std::memcpy(fresh->mutable_bytes().data(), old.bytes().data(), old.size());

  lock.Lock();
  if (block->state == Block::State::kSealed)
    block->data = WithReservation(*fresh, block->reservation);
}

darpc::ServerHooks MemoryStore::hooks() {
  return {.close = [this](darpc::Connection& connection, const absl::Status& /*reason*/) {
    OnClose(ConnectionId{connection.id()});
  }};
}

void MemoryStore::OnClose(ConnectionId connection) {
  const MutexLock lock(mutex_);
  for (const BlockId id : std::exchange(granted_[connection], {})) {
    Block& block = *blocks_.at(id);
    block.state == Block::State::kSealed ? EndGrant(block, connection) : Discard(id);
  }
  granted_.erase(connection);
}

std::vector<StoredBlock> MemoryStore::BlocksAfter(BlockId after) {
  const MutexLock lock(mutex_);
  return PageAfter(blocks_, after,
                   [](const std::shared_ptr<Block>& block) { return block->bytes; });
}

std::vector<BlockId> MemoryStore::Free(std::span<const BlockId> blocks, absl::Duration timeout,
                                       OnDeleted deleted) {
  for (const BlockId id : blocks) {
    const MutexLock lock(mutex_);
    if (const std::shared_ptr<Block> block = Find(id)) deleted({id, block->bytes});
    Discard(id);
  }
  return capacity_->AwaitReleased(blocks, timeout);
}

size_t MemoryStore::block_count() {
  const MutexLock lock(mutex_);
  return blocks_.size();
}

absl::StatusOr<darpc::Buffer> MemoryStore::Load(BlockId id) {
  const MutexLock lock(mutex_);
  const std::shared_ptr<Block> block = Find(id);
  if (block == nullptr || block->state != Block::State::kSealed) return NoSuchBlock(id);
  return block->data;
}

absl::Status MemoryStore::Install(BlockId id, const darpc::Buffer& stored) {
  const auto bytes = static_cast<uint32_t>(stored.size());
  MutexLock lock(mutex_);
  Discard(id);
  lock.Unlock();
  const absl::StatusOr<CapacityTracker::Reservation> reservation = capacity_->Reserve(id, bytes);
  if (!reservation.ok()) return reservation.status();
  const absl::StatusOr<darpc::Buffer> memory =
      compactor_.Run([this, id, bytes] { return CompactAndAllocate(id, bytes); }).Get();
  if (!memory.ok()) return memory.status();
  std::memcpy(memory->mutable_bytes().data(), stored.bytes().data(), bytes);
  auto block = std::make_shared<Block>(Block{.id = id,
                                             .state = Block::State::kSealed,
                                             .bytes = bytes,
                                             .reservation = *reservation,
                                             .data = WithReservation(*memory, *reservation)});
  lock.Lock();
  return blocks_.try_emplace(id, std::move(block)).second ? absl::OkStatus() : BlockExists(id);
}

std::shared_ptr<MemoryStore::Block> MemoryStore::Find(BlockId id) const {
  const auto found = blocks_.find(id);
  return found != blocks_.end() ? found->second : nullptr;
}

absl::Status MemoryStore::CheckQuota(ConnectionId connection) {
  if (granted_[connection].size() < max_grants_) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("this connection is reading or writing ", max_grants_,
                   " blocks, which is the limit; release or seal some"));
}

void MemoryStore::EndGrant(Block& block, ConnectionId connection) {
  block.grants.erase(connection);
  if (block.grants.empty()) block.grants.rehash(0);
  granted_[connection].erase(block.id);
}

void MemoryStore::Discard(BlockId id) {
  const auto entry = blocks_.extract(id);
  if (entry.empty()) return;
  Block& block = *entry.mapped();
  for (const auto& [connection, grant] : block.grants) granted_.at(connection).erase(id);
  block = {.id = id, .state = Block::State::kFreed};  // A handler may still have it.
}

}  // namespace namenode
