#include "services/namenode/datanode/disk_store.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "services/namenode/common/path.h"

namespace namenode {
namespace {

constexpr size_t kConnectionBufferBytes = 4 * Footprint(kMaxStoredBytes);
constexpr size_t kAllBufferBytes = 8 * kConnectionBufferBytes;

// The timeout makes a stalled client give up its buffers.
constexpr absl::Duration kTransferTimeout = absl::Seconds(30);

// The syncs of this many blocks overlap, which lets the file system commit them together.
constexpr int kWriterThreads = 32;
constexpr int kReaderThreads = 8;

// The queue can hold a job for every possible buffer, so that no read or write is refused.
constexpr int kMaxDiskQueue = 65536;
static_assert(kAllBufferBytes / Footprint(1) < kMaxDiskQueue);

constexpr std::chrono::seconds kErrorLogInterval(10);

// The buffer quota of one connection, which owns it.
struct ConnectionQuota {
  const std::shared_ptr<ByteSemaphore> semaphore =
      std::make_shared<ByteSemaphore>(kConnectionBufferBytes);
};

// The client chooses the sizes, so the sum saturates instead of overflowing.
uint64_t TotalSize(std::span<const darpc::Region> regions) {
  uint64_t total = 0;
  for (const darpc::Region& region : regions) total += std::min(region.size(), UINT64_MAX - total);
  return total;
}

absl::Status CheckRanges(const ReadRequest& request, std::span<const darpc::Region> regions,
                         uint32_t block_bytes) {
  if (std::cmp_not_equal(request.offsets_size(), regions.size())) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the read has ", request.offsets_size(), " offsets for ", regions.size(), " attachments"));
  }
  for (int i = 0; i < request.offsets_size(); ++i) {
    const uint32_t offset = request.offsets(i);
    if (offset > block_bytes || regions[i].size() > block_bytes - offset) {
      return absl::OutOfRangeError(absl::StrCat("cannot read ", regions[i].size(), " bytes at ",
                                                offset, " of a block of ", block_bytes));
    }
  }
  if (TotalSize(regions) <= kConnectionBufferBytes) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("one call reads at most ", kConnectionBufferBytes, " bytes"));
}

// Cuts `buffer` into consecutive slices, one for each region.
std::vector<darpc::Buffer> SlicesFor(std::span<const darpc::Region> regions,
                                     const darpc::Buffer& buffer) {
  std::vector<darpc::Buffer> slices;
  size_t offset = 0;
  for (const darpc::Region& region : regions) {
    slices.push_back(buffer.Slice(offset, region.size()));
    offset += region.size();
  }
  return slices;
}

// `transfer` is Region's Read or Write.
darpc::Future<> TransferAll(std::span<const darpc::Region> regions, const darpc::Buffer& buffer,
                            decltype(&darpc::Region::Read) transfer) {
  std::vector<darpc::Future<>> transfers;
  for (darpc::Buffer& slice : SlicesFor(regions, buffer)) {
    const darpc::Region& region = regions[transfers.size()];
    transfers.push_back((region.*transfer)(0, std::move(slice), kTransferTimeout));
  }
  return darpc::WhenAll(std::move(transfers));
}

}  // namespace

absl::StatusOr<std::unique_ptr<BlockStore>> DiskStore::Open(const std::filesystem::path& path,
                                                            uint64_t capacity, darpc::LogSink log) {
  absl::StatusOr<DataDirectory> directory = DataDirectory::Open(path);
  if (!directory.ok()) return directory.status();
  auto writers = darpc::WorkerPool::Start({kWriterThreads, kMaxDiskQueue});
  if (!writers.ok()) return writers.status();
  auto readers = darpc::WorkerPool::Start({kReaderThreads, kMaxDiskQueue});
  if (!readers.ok()) return readers.status();
  auto store = absl::WrapUnique(new DiskStore(*std::move(directory), capacity, std::move(log),
                                              *std::move(writers), *std::move(readers)));
  if (absl::Status loaded = store->Recover(); !loaded.ok()) return loaded;
  const MutexLock lock(store->mutex_);
  if (store->namespace_id_ == NamespaceId::kNone && !store->blocks_.empty()) {
    return absl::DataLossError(
        absl::StrCat(QuotePath(path.native()),
                     " has blocks, but its identity names no namespace; restore that file"));
  }
  return store;
}

DiskStore::DiskStore(DataDirectory directory, uint64_t capacity, darpc::LogSink log,
                     darpc::WorkerPool writers, darpc::WorkerPool readers)
    : BlockStore(directory.identity().datanode, directory.identity().namespace_id,
                 directory.identity().position),
      directory_(std::move(directory)),
      capacity_(capacity),
      log_(std::move(log)),
      buffers_(std::make_shared<ByteSemaphore>(kAllBufferBytes)),
      writers_(std::move(writers)),
      readers_(std::move(readers)) {}

absl::Status DiskStore::Recover() {
  return directory_.Recover([this](StoredBlock block) {
    const MutexLock lock(mutex_);
    if (blocks_.emplace(block.id, Block{block.bytes, Block::State::kStored}).second) {
      used_ += Footprint(block.bytes);
    }
  });
}

darpc::ServerHooks DiskStore::hooks() {
  return {
      .open = [](darpc::Connection& connection) { connection.EmplaceState<ConnectionQuota>(); }};
}

darpc::Task<darpc::Buffer> DiskStore::AcquireBuffer(const darpc::Context& context, size_t bytes) {
  const size_t pages = Footprint(std::max<size_t>(bytes, 1));
  auto own = co_await context.connection().state<ConnectionQuota>()->semaphore->Acquire(pages);
  auto common = co_await buffers_->Acquire(pages);
  if (context.cancelled()) co_return absl::CancelledError("the call ended while it waited");
  const absl::StatusOr<darpc::Buffer> buffer = darpc::Buffer::Allocate(bytes);
  if (!buffer.ok()) co_return buffer.status();
  co_return buffer->Lend([own = std::move(own), common = std::move(common)] {});
}

absl::Status DiskStore::Write(darpc::Context& context, const BlockName& name,
                              DataNodeDone& /*reply*/) {
  const uint64_t bytes = TotalSize(context.attachments());
  if (absl::Status admitted = ReserveBlock(name, bytes); !admitted.ok()) co_return admitted;
  const StoredBlock block = {BlockId{name.block_id()}, static_cast<uint32_t>(bytes)};
  absl::Status written = co_await Receive(context, block);
  co_return FinishWrite(block.id, std::move(written));
}

absl::Status DiskStore::ReserveBlock(const BlockName& name, uint64_t bytes) {
  const BlockId id{name.block_id()};
  if (absl::Status valid = CheckNewBlock(id, bytes); !valid.ok()) return valid;
  const Block block = {static_cast<uint32_t>(bytes), Block::State::kWriting};
  const MutexLock lock(mutex_);
  if (absl::Status ours = CheckTarget(name); !ours.ok()) return ours;
  if (blocks_.contains(id)) return BlockExists(id);
  if (absl::Status room = CheckCapacity(block.bytes, used_, capacity_); !room.ok()) return room;
  blocks_.emplace(id, block);
  used_ += Footprint(block.bytes);
  return absl::OkStatus();
}

darpc::Task<> DiskStore::Receive(const darpc::Context& context, StoredBlock block) {
  const absl::StatusOr<darpc::Buffer> buffer = co_await AcquireBuffer(context, block.bytes);
  if (!buffer.ok()) co_return buffer.status();
  absl::Status fetched = co_await TransferAll(context.attachments(), *buffer, &darpc::Region::Read);
  if (!fetched.ok()) co_return fetched;
  co_return co_await writers_.Run(
      [&] { return LogIfError(directory_.Write(block.id, buffer->text())); });
}

absl::Status DiskStore::FinishWrite(BlockId id, absl::Status written) {
  const MutexLock lock(mutex_);
  if (!written.ok()) {
    if (absl::IsInternal(written)) has_failed_to_write_ = true;
    Forget(id);
    return written;
  }
  Block::State& state = blocks_.at(id).state;
  state = state == Block::State::kWriting ? Block::State::kStored : Block::State::kFreeing;
  return state == Block::State::kStored ? absl::OkStatus() : FreedWhileWritten(id);
}

absl::Status DiskStore::Read(darpc::Context& context, const ReadRequest& request,
                             DataNodeDone& /*reply*/) {
  const std::span<const darpc::Region> regions = context.attachments();
  const absl::StatusOr<StoredBlock> block = FindStored(request.block());
  if (!block.ok()) co_return block.status();
  if (absl::Status fits = CheckRanges(request, regions, block->bytes); !fits.ok()) co_return fits;
  const absl::StatusOr<darpc::Buffer> buffer = co_await AcquireBuffer(context, TotalSize(regions));
  if (!buffer.ok()) co_return buffer.status();

  std::vector<DataDirectory::Range> ranges;
  for (const darpc::Buffer& slice : SlicesFor(regions, *buffer)) {
    ranges.push_back({request.offsets(static_cast<int>(ranges.size())), slice.mutable_bytes()});
  }
  absl::Status read = co_await readers_.Run([&] { return directory_.Read(*block, ranges); });
  if (absl::IsNotFound(read)) {
    OnMissing(NamespaceId{request.block().namespace_id()}, block->id);
    co_return NoSuchBlock(block->id);
  }
  if (!read.ok()) co_return LogIfError(std::move(read));
  co_return co_await TransferAll(regions, *buffer, &darpc::Region::Write);
}

absl::StatusOr<StoredBlock> DiskStore::FindStored(const BlockName& name) {
  const BlockId id{name.block_id()};
  const MutexLock lock(mutex_);
  if (absl::Status ours = CheckTarget(name); !ours.ok()) return ours;
  const auto found = blocks_.find(id);
  if (found == blocks_.end() || found->second.state != Block::State::kStored) {
    return NoSuchBlock(id);
  }
  return StoredBlock{id, found->second.bytes};
}

absl::Status DiskStore::ListBlocks(darpc::Context& context, const ListBlocksRequest& request,
                                   ListBlocksReply& reply) {
  return readers_.Answer(context, [&, this] { return List(request, reply); });
}

// It examines each file, so that fsck finds the files that are missing or truncated.
absl::Status DiskStore::List(const ListBlocksRequest& request, ListBlocksReply& reply) {
  for (BlockId after{request.after()}; reply.blocks().empty();) {
    const absl::StatusOr<std::vector<StoredBlock>> page = StoredAfter(request, after);
    if (!page.ok() || page->empty()) return page.status();
    after = page->back().id;
    for (const StoredBlock& block : *page) {
      const absl::StatusOr<uint64_t> size = directory_.SizeOf(block);
      if (absl::IsNotFound(size.status())) {
        OnMissing(NamespaceId{request.namespace_id()}, block.id);
        continue;
      }
      if (!size.ok()) return LogIfError(size.status());
      ListBlocksReply::Stored& stored = *reply.add_blocks();
      stored.set_id(Raw(block.id));
      stored.set_bytes(std::min<uint64_t>(*size, UINT32_MAX));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<StoredBlock>> DiskStore::StoredAfter(const ListBlocksRequest& request,
                                                                BlockId after) {
  const MutexLock lock(mutex_);
  if (absl::Status ours = CheckTarget(request); !ours.ok()) return ours;
  std::vector<StoredBlock> page;
  for (auto next = blocks_.upper_bound(after);
       next != blocks_.end() && page.size() < kMaxBlocksListed; ++next) {
    const auto& [id, block] = *next;
    if (block.state == Block::State::kStored) page.push_back({id, block.bytes});
  }
  return page;
}

// A missing file is not data loss if its block has just been freed.
void DiskStore::OnMissing(NamespaceId namespace_id, BlockId id) {
  MutexLock lock(mutex_);
  const auto found = blocks_.find(id);
  if (namespace_id != namespace_id_ || found == blocks_.end()) return;
  if (found->second.state != Block::State::kStored) return;
  Forget(id);
  lock.Unlock();
  SetBad(id, true);
  LogIfError(absl::DataLossError(absl::StrCat("the file of block ", Raw(id), " is missing")))
      .IgnoreError();
}

absl::Status DiskStore::Save(NamespaceId namespace_id, Position position) {
  return LogIfError(directory_.SaveIdentity(namespace_id, position));
}

std::vector<StoredBlock> DiskStore::BlocksAfter(BlockId after) {
  const MutexLock lock(mutex_);
  return PageAfter(blocks_, after, [](const Block& block) { return block.bytes; });
}

std::vector<BlockId> DiskStore::Free(std::span<const BlockId> blocks, absl::Duration timeout,
                                     OnDeleted deleted) {
  const auto deadline = std::chrono::steady_clock::now() + absl::ToChronoNanoseconds(timeout);
  std::vector<BlockId> gone;
  std::vector<BlockId> removed;
  const auto on_removed = [&](StoredBlock block) {
    removed.push_back(block.id);
    deleted(block);
  };
  for (const BlockId id : blocks) {
    if (TryToFree(id, on_removed)) gone.push_back(id);
    if (!gone.empty() && std::chrono::steady_clock::now() > deadline) break;
  }
  // The NameNode drops the tombstones next, so a block that came back would be an orphan.
  LogIfError(directory_.SyncRemovals(removed)).IgnoreError();
  return gone;
}

// One failed write may concern one block, so the identity file is written as a test. A full disk
// has not failed, and must stay in service to have blocks freed.
absl::Status DiskStore::CheckStorage() {
  absl::Status status = directory_.CheckLayout();
  if (!status.ok() || !has_failed_to_write_.exchange(false)) return status;
  status = directory_.SaveIdentity(NamespaceId{NameOf(BlockId::kNone).namespace_id()}, position());
  if (status.ok() || absl::IsResourceExhausted(status)) return absl::OkStatus();
  has_failed_to_write_ = true;
  return status;
}

size_t DiskStore::block_count() {
  const MutexLock lock(mutex_);
  return blocks_.size();
}

BlockName DiskStore::NameOf(BlockId id) {
  BlockName name;
  name.set_datanode_id(Raw(this->id()));
  name.set_block_id(Raw(id));
  const MutexLock lock(mutex_);
  name.set_namespace_id(Raw(namespace_id_));
  return name;
}

absl::StatusOr<darpc::Buffer> DiskStore::Load(BlockId id) {
  const BlockName name = NameOf(id);
  const absl::StatusOr<StoredBlock> block = FindStored(name);
  if (!block.ok()) return block.status();
  absl::StatusOr<darpc::Buffer> stored = darpc::Buffer::Allocate(block->bytes);
  if (!stored.ok()) return stored;
  directory_.DropFromCache(*block);
  const DataDirectory::Range whole = {0, stored->mutable_bytes()};
  absl::Status read = directory_.Read(*block, {&whole, 1});
  if (absl::IsNotFound(read)) OnMissing(NamespaceId{name.namespace_id()}, id);
  if (!read.ok()) return read;
  return stored;
}

absl::Status DiskStore::Install(BlockId id, const darpc::Buffer& stored) {
  TryToFree(id, [](StoredBlock /*damaged*/) {});
  if (absl::Status admitted = ReserveBlock(NameOf(id), stored.size()); !admitted.ok())
    return admitted;
  return FinishWrite(id, LogIfError(directory_.Write(id, stored.text())));
}

bool DiskStore::TryToFree(BlockId id, OnDeleted deleted) {
  MutexLock lock(mutex_);
  const auto found = blocks_.find(id);
  if (found == blocks_.end()) return true;
  Block& block = found->second;
  if (block.state == Block::State::kWriting) block.state = Block::State::kFreedWhileWriting;
  if (block.state == Block::State::kFreedWhileWriting) return false;
  block.state = Block::State::kFreeing;
  const StoredBlock entry = {id, block.bytes};
  lock.Unlock();
  if (!LogIfError(directory_.Remove(entry)).ok()) return false;
  deleted(entry);
  lock.Lock();
  Forget(id);
  return true;
}

void DiskStore::Forget(BlockId id) { used_ -= Footprint(blocks_.extract(id).mapped().bytes); }

absl::Status DiskStore::LogIfError(absl::Status status) {
  if (status.ok()) return status;
  const auto now = std::chrono::steady_clock::now();
  MutexLock lock(mutex_);
  if (now < quiet_until_) return status;
  quiet_until_ = now + kErrorLogInterval;
  lock.Unlock();
  log_(darpc::LogLevel::kError, std::string(status.message()));
  return status;
}

}  // namespace namenode
