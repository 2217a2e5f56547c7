#include "services/namenode/client/block_writer.h"

#include <array>
#include <vector>

#include "services/namenode/client/errors.h"
#include "services/namenode/common/checksums.h"
#include "services/namenode/common/messages.h"

namespace namenode::internal {
namespace {

constexpr size_t kMaxDatanodesTried = 16;

absl::Status DatanodeError(const Datanode& datanode, const absl::Status& why) {
  const bool keeps_code = absl::IsResourceExhausted(why) || absl::IsUnauthenticated(why);
  return {keeps_code ? why.code() : absl::StatusCode::kUnavailable,
          DisplayName(datanode) + " did not take a block: " + CauseAtDatanode(why)};
}

}  // namespace

darpc::Task<uint64_t> BlockWriter::Store(uint32_t index, darpc::Buffer data) {
  const std::shared_ptr<BlockWriter> self = shared_from_this();
  const auto length = static_cast<uint32_t>(data.size());
  const absl::StatusOr<darpc::Buffer> table = darpc::Buffer::Allocate(TableBytes(length));
  if (!table.ok()) co_return table.status();
  FillTable(data.bytes(), table->mutable_bytes());

  DatanodeIds avoid = ExcludedDatanodes();
  DatanodeIds tried;
  absl::Status failure;
  for (size_t failures = 0; failures < kMaxDatanodesTried;) {
    const absl::StatusOr<AllocateBlockReply> place = co_await Allocate(index, length, avoid);
    if (absl::IsResourceExhausted(place.status()) && avoid != tried) {
      ClearExcluded();
      avoid = tried;
      continue;
    }
    if (!place.ok()) {
      // Report the datanode's failure, since "no other datanode has room" would mislead.
      const bool none_left =
          absl::IsResourceExhausted(place.status()) || absl::IsUnavailable(place.status());
      co_return none_left && !failure.ok() ? failure : place.status();
    }
    std::vector<Datanode> datanodes = {place->datanode()};
    datanodes.insert(datanodes.end(), place->more_datanodes().begin(),
                     place->more_datanodes().end());
    std::vector<darpc::Task<>> sends;
    sends.reserve(datanodes.size());
    for (const Datanode& datanode : datanodes)
      sends.push_back(Send(datanode, BlockId{place->block_id()}, data, *table));

    const size_t earlier_failures = failures;
    for (size_t i = 0; i < sends.size(); ++i) {
      darpc::Task<> sending = std::move(sends[i]);
      const absl::Status sent = co_await sending;
      if (sent.ok()) continue;
      const DatanodeId datanode{datanodes[i].id()};
      Exclude(datanode);
      avoid.insert(datanode);
      tried.insert(datanode);
      failure = DatanodeError(datanodes[i], sent);
      ++failures;
    }
    if (failures == earlier_failures) co_return Checksum(table->bytes());
  }
  co_return failure;
}

darpc::Future<AllocateBlockReply> BlockWriter::Allocate(uint32_t index, uint32_t length,
                                                        const DatanodeIds& avoid) const {
  AllocateBlockRequest request;
  request.set_epoch(lease_->terms().epoch());
  request.set_index(index);
  request.set_length(length);
  for (const DatanodeId datanode : avoid) request.add_avoid(Raw(datanode));
  return client_->RetryWhileUnavailable<AllocateBlockReply>(
      [client = client_, lease = lease_, request = std::move(request)] {
        const absl::Status held = lease->Check();
        return held.ok() ? client->namenode().AllocateBlock(request, client->prompt_options())
                         : darpc::ReadyFuture<AllocateBlockReply>(held);
      });
}

darpc::Task<> BlockWriter::Send(Datanode datanode, BlockId block, darpc::Buffer data,
                                darpc::Buffer table) {
  const absl::Duration timeout = client_->timeout();
  const absl::StatusOr<std::shared_ptr<DatanodeChannel>> peer =
      client_->ChannelTo(datanode.address());
  if (!peer.ok()) co_return peer.status();
  const DataNodeRpc::Stub& stub = (*peer)->stub();
  BeginWriteRequest request;
  BlockName& name = *request.mutable_block();
  name.set_namespace_id(lease_->terms().namespace_id());
  name.set_datanode_id(datanode.id());
  name.set_block_id(Raw(block));

  if (datanode.storage_class() == STORAGE_CLASS_DISK) {
    const std::array<darpc::Attachment, 2> parts = {{{data}, {table}}};
    const absl::StatusOr<DataNodeDone> stored =
        co_await stub.Write(name, {.timeout = timeout, .attachments = parts});
    co_return stored.status();
  }

  request.set_bytes(static_cast<uint32_t>(data.size() + table.size()));
  const absl::StatusOr<BlockGrant> grant = co_await stub.BeginWrite(request, {.timeout = timeout});
  if (!grant.ok()) co_return grant.status();
  const absl::StatusOr<darpc::Region> region =
      darpc::Region::Open((*peer)->channel(), grant->handle());
  if (!region.ok()) co_return region.status();
  std::vector<darpc::Future<>> writes;
  writes.push_back(region->Write(0, data, timeout));
  writes.push_back(region->Write(data.size(), table, timeout));
  darpc::Future<> writing = darpc::WhenAll(std::move(writes));
  const absl::Status written = co_await writing;
  if (!written.ok()) co_return written;
  const absl::StatusOr<DataNodeDone> sealed = co_await stub.Seal(name, {.timeout = timeout});
  co_return sealed.status();
}

BlockWriter::DatanodeIds BlockWriter::ExcludedDatanodes() {
  const MutexLock lock(mutex_);
  return excluded_;
}

void BlockWriter::Exclude(DatanodeId datanode) {
  constexpr size_t kMaxExcluded = 256;
  const MutexLock lock(mutex_);
  if (excluded_.size() < kMaxExcluded) excluded_.insert(datanode);
}

void BlockWriter::ClearExcluded() {
  const MutexLock lock(mutex_);
  excluded_.clear();
}

}  // namespace namenode::internal
