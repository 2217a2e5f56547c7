#include "services/namenode/client/block_reader.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "services/namenode/client/errors.h"
#include "services/namenode/client/read_error.h"
#include "services/namenode/common/checksums.h"
#include "services/namenode/common/messages.h"

namespace namenode::internal {
namespace {

// For one range, the NameNode is asked this often where the copies are now.
constexpr int kMaxLookups = 3;

constexpr uint32_t ChunkStart(uint32_t offset) { return offset / kChunkBytes * kChunkBytes; }

}  // namespace

BlockReader::BlockReader(std::shared_ptr<ClientImpl> client, std::string path, LocateReply file,
                         size_t cached_blocks, std::unique_ptr<OpenFile> open_file)
    : client_(std::move(client)),
      path_(std::move(path)),
      file_(std::move(file)),
      open_file_(std::move(open_file)),
      cache_(cached_blocks) {
  for (const Datanode& datanode : file_.datanodes()) {
    datanodes_[DatanodeId{datanode.id()}] = std::make_shared<const Datanode>(datanode);
  }
}

BlockRange BlockReader::RangeAt(uint64_t offset, uint64_t most) const {
  const auto starts_by = [offset](const Block& block) { return block.offset() <= offset; };
  const auto after = std::partition_point(file_.blocks().begin(), file_.blocks().end(), starts_by);
  const int index = static_cast<int>(after - file_.blocks().begin()) - 1;
  const Block& block = file_.blocks(index);
  const auto start = static_cast<uint32_t>(offset - block.offset());
  return {index, start, static_cast<uint32_t>(std::min<uint64_t>(block.length() - start, most))};
}

bool BlockReader::IsInMemory(int index) {
  return DatanodesOf(index).front()->storage_class() == STORAGE_CLASS_MEMORY;
}

darpc::Task<darpc::Buffer> BlockReader::Read(BlockRange range) {
  const std::shared_ptr<BlockReader> self = shared_from_this();
  std::optional<BlockSource> source = cache_.Find(range.index);
  if (!source) source = NewSource(file_.blocks(range.index), InOrderOfTrying(range.index).front());
  darpc::Task<darpc::Buffer> attempt = TryRead(range, *source);
  absl::StatusOr<darpc::Buffer> bytes = co_await attempt;
  if (bytes.ok()) co_return bytes;
  attempt = Retry(range, *std::move(source), bytes.status());
  co_return co_await attempt;
}

std::optional<ReadAttempt> BlockReader::Begin(BlockRange range) {
  std::optional<BlockSource> source = cache_.Find(range.index);
  if (!source) return std::nullopt;
  return Start(range, *std::move(source));
}

darpc::Task<darpc::Buffer> BlockReader::Retry(BlockRange range, BlockSource failed,
                                              absl::Status why) {
  const std::shared_ptr<BlockReader> self = shared_from_this();
  const Block& block = file_.blocks(range.index);
  FailedCopies failures;
  for (int lookups = 0;;) {
    cache_.Forget(range.index);
    NoteFailure(block, failed, why);
    failures.Add(*failed.datanode, why);
    std::shared_ptr<const Datanode> next = failures.Next(InOrderOfTrying(range.index));
    if (next == nullptr) {
      const absl::StatusOr<FindBlockReply> found = co_await Find(block, *failed.datanode);
      if (found.ok() && IsInAFile(*found) && ++lookups <= kMaxLookups) {
        UpdateCopies(range.index, *found);
        next = failures.Next(InOrderOfTrying(range.index));
      }
      if (next == nullptr) {
        co_return FailedTo("read", path_, ClassifyReadError(block, failures.all(), found));
      }
    }
    failed = NewSource(block, std::move(next));
    darpc::Task<darpc::Buffer> attempt = TryRead(range, failed);
    absl::StatusOr<darpc::Buffer> bytes = co_await attempt;
    if (bytes.ok()) co_return bytes;
    why = bytes.status();
  }
}

darpc::Task<> BlockReader::Verify(std::shared_ptr<const Datanode> datanode) {
  const std::shared_ptr<BlockReader> self = shared_from_this();
  const Block& block = file_.blocks(0);
  const BlockRange whole = {.length = block.length()};
  for (int tries = 1;; ++tries) {
    const BlockSource source = NewSource(block, datanode);
    darpc::Task<darpc::Buffer> attempt = TryRead(whole, source);
    const absl::StatusOr<darpc::Buffer> bytes = co_await attempt;
    if (!bytes.ok()) NoteFailure(block, source, bytes.status());
    if (!IsTransient(bytes.status()) || tries == kMaxTriesOfACopy) co_return bytes.status();
  }
}

void BlockReader::NoteFailure(const Block& block, const BlockSource& source,
                              const absl::Status& why) const {
  if (!source.peer.ok()) return;
  if (absl::IsUnavailable(why) || absl::IsDeadlineExceeded(why)) (*source.peer)->NoteFailure();
  if (!absl::IsDataLoss(why) && !absl::IsNotFound(why)) return;
  ReportBadCopyRequest request;
  request.set_namespace_id(file_.namespace_id());
  request.set_datanode_id(source.datanode->id());
  request.set_block_id(block.id());
  client_->namenode().ReportBadCopy(request, client_->prompt_options()).Detach();
}

darpc::Task<darpc::Buffer> BlockReader::TryRead(BlockRange range, BlockSource source) {
  const std::shared_ptr<BlockReader> self = shared_from_this();
  const Block& block = file_.blocks(range.index);
  if (!source.peer.ok()) co_return source.peer.status();

  if (source.grant_ref != nullptr && !source.region) {
    const DatanodeChannel& peer = **source.peer;
    const BlockName name = NameOf(block, *source.datanode);
    const absl::StatusOr<BlockGrant> grant =
        co_await peer.stub().BeginRead(name, client_->prompt_options());
    if (!grant.ok()) co_return grant.status();
    const absl::StatusOr<darpc::Region> region =
        darpc::Region::Open(peer.channel(), grant->handle());
    if (!region.ok()) co_return region.status();
    if (region->size() != StoredBytes(block.length())) {
      co_return absl::DataLossError(
          absl::StrCat("it has ", region->size(), " bytes, not ", StoredBytes(block.length())));
    }
    source.region = *region;
  }

  ReadAttempt attempt = Start(range, std::move(source));
  const absl::Status arrived = co_await attempt.arrival;
  co_return Check(attempt, arrived);
}

ReadAttempt BlockReader::Start(BlockRange range, BlockSource source) const {
  const Block& block = file_.blocks(range.index);
  const uint32_t start = ChunkStart(range.start);
  const uint32_t end =
      std::min(block.length(), ChunkStart(range.start + range.length + kChunkBytes - 1));
  absl::StatusOr<darpc::Buffer> chunks = darpc::Buffer::Allocate(end - start);
  absl::StatusOr<darpc::Buffer> table =
      darpc::Buffer::Allocate(source.table.empty() ? TableBytes(block.length()) : 0);
  ReadAttempt attempt = {range, std::move(source)};
  if (!chunks.ok() || !table.ok()) {
    attempt.arrival = darpc::ReadyFuture(chunks.ok() ? table.status() : chunks.status());
    return attempt;
  }
  attempt.chunks = *std::move(chunks);
  attempt.table = *std::move(table);
  attempt.arrival = Fetch(block, attempt.source, start, attempt.chunks, attempt.table);
  return attempt;
}

absl::StatusOr<darpc::Buffer> BlockReader::Check(ReadAttempt& attempt,
                                                 const absl::Status& arrived) {
  auto& [range, source, chunks, table, arrival] = attempt;
  if (source.region && absl::IsFailedPrecondition(arrived)) {
    return absl::UnavailableError(arrived.message());  // The grant has ended.
  }
  if (!arrived.ok()) return arrived;

  const Block& block = file_.blocks(range.index);
  if (!table.empty()) {
    if (Checksum(table.bytes()) != block.checksum()) {
      return absl::DataLossError("its table of checksums is not the one that was written");
    }
    source.table = table;
    cache_.Put(range.index, source);
  }
  const uint32_t start = ChunkStart(range.start);
  if (const auto damage = FindCorruptChunk(chunks.bytes(), start, source.table.bytes())) {
    return absl::DataLossError(
        absl::StrCat("the bytes at offset ", block.offset() + *damage, " fail their checksum"));
  }
  return chunks.Slice(range.start - start, range.length);
}

// Fetches the data and the table in one round trip. Either buffer may be empty.
darpc::Future<> BlockReader::Fetch(const Block& block, const BlockSource& source, uint32_t start,
                                   const darpc::Buffer& data, const darpc::Buffer& table) const {
  const absl::Duration timeout = client_->timeout();
  if (const std::optional<darpc::Region>& region = source.region) {
    if (table.empty()) return region->Read(start, data, timeout);
    std::vector<darpc::Future<>> reads;
    reads.push_back(region->Read(block.length(), table, timeout));
    if (!data.empty()) reads.push_back(region->Read(start, data, timeout));
    return darpc::WhenAll(std::move(reads));
  }
  ReadRequest request;
  *request.mutable_block() = NameOf(block, *source.datanode);
  absl::InlinedVector<darpc::Attachment, 2> attachments;
  for (const auto& [offset, into] : {std::pair(start, &data), std::pair(block.length(), &table)}) {
    if (into->empty()) continue;
    request.add_offsets(offset);
    attachments.push_back({*into, darpc::Access::kWrite});
  }
  return StatusOnly(
      (*source.peer)->stub().Read(request, {.timeout = timeout, .attachments = attachments}));
}

darpc::Future<FindBlockReply> BlockReader::Find(const Block& block, const Datanode& tried) const {
  FindBlockRequest request;
  request.set_namespace_id(file_.namespace_id());
  request.set_datanode_id(tried.id());
  request.set_block_id(block.id());
  return client_->namenode().FindBlock(request, client_->call_options());
}

BlockName BlockReader::NameOf(const Block& block, const Datanode& datanode) const {
  BlockName name;
  name.set_namespace_id(file_.namespace_id());
  name.set_datanode_id(datanode.id());
  name.set_block_id(block.id());
  return name;
}

BlockSource BlockReader::NewSource(const Block& block, std::shared_ptr<const Datanode> datanode) {
  if (datanode->id() == 0) return {std::move(datanode), absl::NotFoundError("it has no copy")};
  BlockSource source = {datanode, client_->ChannelTo(datanode->address())};
  if (source.peer.ok() && datanode->storage_class() == STORAGE_CLASS_MEMORY) {
    source.grant_ref =
        std::make_shared<const DatanodeChannel::GrantRef>(*source.peer, BlockId{block.id()});
  }
  return source;
}

BlockReader::Datanodes BlockReader::DatanodesOf(int index) {
  const MutexLock lock(mutex_);
  const auto moved = moved_.find(index);
  Datanodes datanodes;
  for (const DatanodeId id : moved != moved_.end() ? moved->second : CopiesOf(file_.blocks(index)))
    datanodes.push_back(datanodes_.at(id));
  if (datanodes.empty()) datanodes.push_back(std::make_shared<const Datanode>());
  return datanodes;
}

BlockReader::Datanodes BlockReader::InOrderOfTrying(int index) {
  Datanodes datanodes = DatanodesOf(index);
  if (datanodes.size() == 1) return datanodes;
  Datanodes ordered;
  Datanodes avoided;
  for (std::shared_ptr<const Datanode>& datanode : datanodes)
    (client_->IsAvoided(datanode->address()) ? avoided : ordered).push_back(std::move(datanode));
  ordered.insert(ordered.end(), avoided.begin(), avoided.end());
  return ordered;
}

void BlockReader::UpdateCopies(int index, const FindBlockReply& found) {
  const MutexLock lock(mutex_);
  std::vector<DatanodeId>& copies = moved_[index] = {};
  for (const Datanode& datanode : CopiesIn(found)) {
    datanodes_[copies.emplace_back(DatanodeId{datanode.id()})] =
        std::make_shared<const Datanode>(datanode);
  }
}

}  // namespace namenode::internal
