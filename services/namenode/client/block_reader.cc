#include "services/namenode/client/block_reader.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "services/namenode/client/checksums.h"
#include "services/namenode/client/diagnosis.h"
#include "services/namenode/client/errors.h"

namespace namenode::internal {
namespace {

// Of one piece: before the NameNode is asked, and in all.
constexpr int kPlainTries = 3;
constexpr int kMostTries = 6;

// Whether a new grant or a new connection may cure it, at no cost of another long wait.
bool MayPass(const absl::Status& why) {
  return absl::IsUnavailable(why) && !darpc::ConnectFailureOf(why).has_value();
}

bool HasMoved(const Datanode& tried, const absl::StatusOr<FindBlockReply>& found) {
  return found.ok() && found->state() == BLOCK_STATE_HELD && !found->datanode().address().empty() &&
         found->datanode().address() != tried.address();
}

}  // namespace

BlockReader::BlockReader(std::shared_ptr<ClientCore> client, std::string path, LocateReply file,
                         size_t cached_blocks)
    : client_(std::move(client)),
      path_(std::move(path)),
      file_(std::move(file)),
      cache_(cached_blocks) {
  for (const Datanode& datanode : file_.datanodes()) {
    datanodes_[DatanodeId{datanode.id()}] = std::make_shared<const Datanode>(datanode);
  }
}

Piece BlockReader::PieceAt(uint64_t offset, uint64_t most) const {
  const auto starts_by = [offset](const Block& block) { return block.offset() <= offset; };
  const auto after = std::partition_point(file_.blocks().begin(), file_.blocks().end(), starts_by);
  const int index = static_cast<int>(after - file_.blocks().begin()) - 1;
  const Block& block = file_.blocks(index);
  const auto start = static_cast<uint32_t>(offset - block.offset());
  return {index, start, static_cast<uint32_t>(std::min<uint64_t>(block.length() - start, most))};
}

bool BlockReader::IsInMemory(int index) {
  return DatanodeOf(file_.blocks(index))->storage_class() == STORAGE_CLASS_MEMORY;
}

darpc::Task<darpc::Buffer> BlockReader::Read(Piece piece) {
  const std::shared_ptr<BlockReader> self = shared_from_this();
  const Block& block = file_.blocks(piece.index);
  std::optional<Source> source = cache_.Find(piece.index);
  if (!source) source = NewSource(block);
  for (int tries = 1;; ++tries) {
    darpc::Task<darpc::Buffer> attempt = TryRead(piece, *source);
    absl::StatusOr<darpc::Buffer> bytes = co_await attempt;
    if (bytes.ok()) co_return bytes;
    cache_.Forget(piece.index);
    if (tries >= kPlainTries || !MayPass(bytes.status())) {
      const absl::StatusOr<FindBlockReply> found = co_await Find(block);
      if (tries == kMostTries || !HasMoved(*source->datanode, found)) {
        co_return FailedTo("read", path_,
                           Diagnose(block, *source->datanode, bytes.status(), found));
      }
      Follow(block, found->datanode());
    }
    source = NewSource(block);
  }
}

// Each try has buffers of its own, since a device may still write to those of one that failed.
darpc::Task<darpc::Buffer> BlockReader::TryRead(Piece piece, Source source) {
  const std::shared_ptr<BlockReader> self = shared_from_this();
  const Block& block = file_.blocks(piece.index);
  if (!source.peer.ok()) co_return source.peer.status();

  if (source.claim != nullptr && !source.region) {
    const Peer& peer = **source.peer;
    const BlockName name = NameOf(block);
    const absl::StatusOr<BlockGrant> grant =
        co_await peer.stub().BeginRead(name, client_->call_options());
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

  // Only whole chunks can be checked.
  const uint32_t start = piece.start / kChunkBytes * kChunkBytes;
  const uint32_t end = std::min(
      block.length(), (piece.start + piece.length + kChunkBytes - 1) / kChunkBytes * kChunkBytes);
  const absl::StatusOr<darpc::Buffer> data = darpc::Buffer::Allocate(end - start);
  if (!data.ok()) co_return data.status();
  const absl::StatusOr<darpc::Buffer> table =
      darpc::Buffer::Allocate(source.table.empty() ? TableBytes(block.length()) : 0);
  if (!table.ok()) co_return table.status();

  const absl::Status fetched = co_await Fetch(block, source, start, *data, *table);
  if (source.region && absl::IsFailedPrecondition(fetched)) {
    co_return absl::UnavailableError(fetched.message());  // The grant has ended.
  }
  if (!fetched.ok()) co_return fetched;

  if (!table->empty()) {
    if (Checksum(table->bytes()) != block.checksum()) {
      co_return absl::DataLossError("its table of checksums is not the one that was written");
    }
    source.table = *table;
    cache_.Put(piece.index, source);
  }
  if (const auto damage = FindDamage(data->bytes(), start, source.table.bytes())) {
    co_return absl::DataLossError(
        absl::StrCat("the bytes at offset ", block.offset() + *damage, " fail their checksum"));
  }
  co_return data->Slice(piece.start - start, piece.length);
}

// Both in one round trip. One of them may be empty.
darpc::Future<> BlockReader::Fetch(const Block& block, const Source& source, uint32_t start,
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
  *request.mutable_block() = NameOf(block);
  absl::InlinedVector<darpc::Attachment, 2> attachments;
  for (const auto& [offset, into] : {std::pair(start, &data), std::pair(block.length(), &table)}) {
    if (into->empty()) continue;
    request.add_offsets(offset);
    attachments.push_back({*into, darpc::Access::kWrite});
  }
  return StatusOnly(
      (*source.peer)->stub().Read(request, {.timeout = timeout, .attachments = attachments}));
}

darpc::Future<FindBlockReply> BlockReader::Find(const Block& block) const {
  FindBlockRequest request;
  request.set_namespace_id(file_.namespace_id());
  request.set_datanode_id(block.datanode_id());
  request.set_block_id(block.id());
  return client_->namenode().FindBlock(request, client_->call_options());
}

BlockName BlockReader::NameOf(const Block& block) const {
  BlockName name;
  name.set_namespace_id(file_.namespace_id());
  name.set_datanode_id(block.datanode_id());
  name.set_block_id(block.id());
  return name;
}

Source BlockReader::NewSource(const Block& block) {
  const std::shared_ptr<const Datanode> datanode = DatanodeOf(block);
  Source source = {datanode, client_->PeerAt(datanode->address())};
  if (source.peer.ok() && datanode->storage_class() == STORAGE_CLASS_MEMORY) {
    source.claim = std::make_shared<const Peer::Claim>(*source.peer, BlockId{block.id()});
  }
  return source;
}

std::shared_ptr<const Datanode> BlockReader::DatanodeOf(const Block& block) {
  const std::lock_guard lock(mutex_);
  return datanodes_.at(DatanodeId{block.datanode_id()});
}

void BlockReader::Follow(const Block& block, const Datanode& moved) {
  const std::lock_guard lock(mutex_);
  datanodes_[DatanodeId{block.datanode_id()}] = std::make_shared<const Datanode>(moved);
}

}  // namespace namenode::internal
