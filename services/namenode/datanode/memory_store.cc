#include "services/namenode/datanode/memory_store.h"

#include <cstring>
#include <optional>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "services/namenode/common/identity.h"

namespace namenode {
namespace {

// Up to this, zeroing takes a core less time than handing it to a worker would.
constexpr uint32_t kMostToZeroOnCore = 128 << 10;

constexpr int kMostToRelease = 65536;

// The server bounds the calls that wait.
constexpr int kLongestQueue = 1 << 20;

darpc::Buffer Charged(const darpc::Buffer& memory, Ledger::Charge charge) {
  return memory.Lend([charge = std::move(charge)] {});
}

}  // namespace

absl::StatusOr<std::unique_ptr<BlockStore>> MemoryStore::Open(uint64_t capacity,
                                                              size_t max_grants) {
  auto zeroers = darpc::WorkerPool::Start({.threads = 4, .max_queued = kLongestQueue});
  if (!zeroers.ok()) return zeroers.status();
  auto mover = darpc::WorkerPool::Start({.threads = 1, .max_queued = kLongestQueue});
  if (!mover.ok()) return mover.status();
  return absl::WrapUnique<BlockStore>(
      new MemoryStore(capacity, max_grants, *std::move(zeroers), *std::move(mover)));
}

MemoryStore::MemoryStore(uint64_t capacity, size_t max_grants, darpc::WorkerPool zeroers,
                         darpc::WorkerPool mover)
    : BlockStore(RandomId<DatanodeId>(), NamespaceId::kNone, Position()),
      max_grants_(max_grants),
      ledger_(std::make_shared<Ledger>(capacity)),
      arena_(std::make_shared<Arena>(capacity)),
      zeroers_(std::move(zeroers)),
      mover_(std::move(mover)) {}

// Writing.

absl::Status MemoryStore::BeginWrite(darpc::Context& context, const BeginWriteRequest& request,
                                     BlockGrant& reply) {
  const auto admitted = Admit(ConnectionId{context.connection().id()}, request);
  if (!admitted.ok()) co_return admitted.status();
  const BlockId id{request.block().block_id()};
  absl::StatusOr<darpc::Buffer> zeros = co_await TakeZeros(id, request.bytes());

  const std::lock_guard lock(mutex_);
  Block& block = **admitted;
  if (block.state == Block::State::kFreed) co_return FreedWhileWritten(id);
  const absl::Status opened =
      zeros.ok() ? OpenToWriter(context.connection(), block, *zeros, reply) : zeros.status();
  if (!opened.ok()) Discard(id);
  co_return opened;
}

absl::StatusOr<std::shared_ptr<MemoryStore::Block>> MemoryStore::Admit(
    ConnectionId writer, const BeginWriteRequest& request) {
  const BlockId id{request.block().block_id()};
  if (absl::Status sound = CheckNewBlock(id, request.bytes()); !sound.ok()) return sound;
  const std::lock_guard lock(mutex_);
  if (absl::Status ours = CheckAddressee(request.block()); !ours.ok()) return ours;
  if (blocks_.contains(id)) return BlockExists(id);
  if (absl::Status allowed = CheckQuota(writer); !allowed.ok()) return allowed;
  absl::StatusOr<Ledger::Charge> charge = ledger_->Add(id, request.bytes());
  if (!charge.ok()) return charge.status();

  auto block = std::make_shared<Block>(
      Block{.id = id, .bytes = request.bytes(), .charge = *std::move(charge)});
  block->grants.try_emplace(writer);
  granted_[writer].insert(id);
  return blocks_[id] = std::move(block);
}

darpc::Task<darpc::Buffer> MemoryStore::TakeZeros(BlockId id, uint32_t bytes) {
  std::optional<darpc::Buffer> memory = arena_->TakeGap(id, bytes);
  if (!memory.has_value()) {
    auto made = co_await mover_.Run([this, id, bytes] { return MakeRoom(id, bytes); });
    if (!made.ok()) co_return made.status();
    memory = *std::move(made);
  }
  const auto zero = [memory = *std::move(memory)] {
    std::memset(memory.mutable_bytes().data(), 0, memory.size());
    return memory;
  };
  if (bytes <= kMostToZeroOnCore) co_return zero();
  darpc::Future<darpc::Buffer> zeroed = zeroers_.Run(zero);
  co_return co_await zeroed;
}

absl::Status MemoryStore::OpenToWriter(darpc::Connection& writer, Block& block,
                                       const darpc::Buffer& zeros, BlockGrant& reply) {
  block.data = Charged(zeros, block.charge);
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
  std::unique_lock lock(mutex_);
  if (absl::Status ours = CheckAddressee(name); !ours.ok()) co_return ours;
  const std::shared_ptr<Block> block = Find(id);
  if (block == nullptr) co_return NoSuchBlock(id);
  if (block->state == Block::State::kSealed) co_return absl::OkStatus();
  if (block->state != Block::State::kWriting || !block->grants.contains(writer)) {
    co_return absl::FailedPreconditionError(
        absl::StrCat("this connection has no grant to write block ", Raw(id)));
  }
  darpc::Future<> revoking = block->grants.at(writer).Revoke();
  lock.unlock();

  if (absl::Status revoked = co_await revoking; !revoked.ok()) co_return revoked;

  lock.lock();
  if (block->state == Block::State::kFreed) co_return FreedWhileWritten(id);
  if (std::exchange(block->state, Block::State::kSealed) == Block::State::kWriting) {
    EndGrant(*block, writer);
  }
  co_return absl::OkStatus();
}

// Reading.

absl::Status MemoryStore::BeginRead(darpc::Context& context, const BlockName& name,
                                    BlockGrant& reply) {
  const ConnectionId reader{context.connection().id()};
  const BlockId id{name.block_id()};
  const std::lock_guard lock(mutex_);
  if (absl::Status ours = CheckAddressee(name); !ours.ok()) return ours;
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
  if (request.block_ids_size() > kMostToRelease) {
    return absl::InvalidArgumentError(
        absl::StrCat("one call releases at most ", kMostToRelease, " blocks"));
  }
  for (const uint64_t id : request.block_ids()) {
    const std::lock_guard lock(mutex_);
    const std::shared_ptr<Block> block = Find(BlockId{id});
    if (block != nullptr && block->state == Block::State::kSealed) {
      EndGrant(*block, ConnectionId{context.connection().id()});
    }
  }
  return absl::OkStatus();
}

absl::Status MemoryStore::ListBlocks(darpc::Context& /*context*/, const ListBlocksRequest& request,
                                     ListBlocksReply& reply) {
  const std::lock_guard lock(mutex_);
  if (absl::Status ours = CheckAddressee(request); !ours.ok()) return ours;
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

// Making room.

absl::StatusOr<darpc::Buffer> MemoryStore::MakeRoom(BlockId id, uint32_t bytes) {
  if (std::optional<darpc::Buffer> gap = arena_->TakeGap(id, bytes)) return *std::move(gap);
  for (const Arena::Tenant& tenant : arena_->GiveNotice()) Move(tenant);
  return arena_->Take(id, bytes);
}

// A sealed block never changes, so its readers go on with the old copy. One that cannot move yet
// gets notice again.
void MemoryStore::Move(const Arena::Tenant& tenant) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Block> block = Find(tenant.block);
  if (block == nullptr || block->state != Block::State::kSealed) return;
  const darpc::Buffer old = block->data;
  if (old.bytes().data() != tenant.start) return;
  lock.unlock();

  const absl::StatusOr<darpc::Buffer> fresh = arena_->Take(tenant.block, old.size());
  if (!fresh.ok()) return;
  std::memcpy(fresh->mutable_bytes().data(), old.bytes().data(), old.size());

  lock.lock();
  if (block->state == Block::State::kSealed) block->data = Charged(*fresh, block->charge);
}

// Ending.

darpc::ServerHooks MemoryStore::hooks() {
  return {.close = [this](darpc::Connection& connection, const absl::Status& /*reason*/) {
    OnClose(ConnectionId{connection.id()});
  }};
}

void MemoryStore::OnClose(ConnectionId connection) {
  const std::lock_guard lock(mutex_);
  for (const BlockId id : std::exchange(granted_[connection], {})) {
    Block& block = *blocks_.at(id);
    block.state == Block::State::kSealed ? EndGrant(block, connection) : Discard(id);
  }
  granted_.erase(connection);
}

std::vector<StoredBlock> MemoryStore::BlocksAfter(BlockId after) {
  const std::lock_guard lock(mutex_);
  return PageAfter(blocks_, after,
                   [](const std::shared_ptr<Block>& block) { return block->bytes; });
}

std::vector<BlockId> MemoryStore::Free(std::span<const BlockId> blocks, absl::Duration patience,
                                       OnDeleted deleted) {
  for (const BlockId id : blocks) {
    const std::lock_guard lock(mutex_);
    if (const std::shared_ptr<Block> block = Find(id)) deleted({id, block->bytes});
    Discard(id);
  }
  return ledger_->AwaitGone(blocks, patience);
}

// The tables.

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
