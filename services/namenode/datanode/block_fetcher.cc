#include "services/namenode/datanode/block_fetcher.h"

#include "services/namenode/common/datanode_options.h"

namespace namenode {
namespace {

constexpr absl::Duration kFetchTimeout = absl::Seconds(30);

absl::Status FetchFromDisk(const darpc::Channel& channel, const BlockName& name,
                           const darpc::Buffer& into) {
  ReadRequest request;
  *request.mutable_block() = name;
  request.add_offsets(0);
  const darpc::Attachment attachment = {into, darpc::Access::kWrite};
  const absl::Status read =
      DataNodeRpc::Stub(channel)
          .Read(request, {.timeout = kFetchTimeout, .attachments = {&attachment, 1}})
          .Get()
          .status();
  return absl::IsOutOfRange(read) ? absl::DataLossError(read.message()) : read;
}

absl::Status FetchFromMemory(const darpc::Channel& channel, const BlockName& name,
                             const darpc::Buffer& into) {
  const DataNodeRpc::Stub stub(channel);
  const absl::StatusOr<BlockGrant> grant = stub.BeginRead(name, {.timeout = kFetchTimeout}).Get();
  if (!grant.ok()) return grant.status();
  const absl::StatusOr<darpc::Region> region = darpc::Region::Open(channel, grant->handle());
  absl::Status read = region.status();
  if (read.ok() && region->size() != into.size()) read = absl::DataLossError("it has another size");
  if (read.ok()) read = region->Read(0, into, kFetchTimeout).Get();

  ReleaseRequest release;
  release.add_block_ids(name.block_id());
  stub.Release(release, {.timeout = kFetchTimeout}).Detach();
  return read;
}

}  // namespace

absl::StatusOr<darpc::Buffer> BlockFetcher::Fetch(const Datanode& source, const BlockName& name,
                                                  uint32_t bytes) {
  const absl::StatusOr<darpc::Channel> channel = ChannelTo(source.address());
  if (!channel.ok()) return channel.status();
  absl::StatusOr<darpc::Buffer> stored = darpc::Buffer::Allocate(bytes);
  if (!stored.ok()) return stored;
  const auto fetch = source.storage_class() == STORAGE_CLASS_DISK ? FetchFromDisk : FetchFromMemory;
  if (absl::Status fetched = fetch(*channel, name, *stored); !fetched.ok()) return fetched;
  return stored;
}

absl::StatusOr<darpc::Channel> BlockFetcher::ChannelTo(const std::string& address) {
  const MutexLock lock(mutex_);
  if (const auto found = channels_.find(address); found != channels_.end()) return found->second;
  absl::StatusOr<darpc::Channel> channel = darpc::Channel::Connect(address, ForDatanodes(options_));
  if (channel.ok()) channels_.emplace(address, *channel);
  return channel;
}

void BlockFetcher::Disconnect() {
  const MutexLock lock(mutex_);
  for (const auto& [address, channel] : std::exchange(channels_, {})) channel.Close();
}

}  // namespace namenode
