#include "services/namenode/datanode/datanode.h"

#include <algorithm>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "darpc/pinned_memory.h"
#include "services/namenode/datanode/disk_store.h"
#include "services/namenode/datanode/membership.h"
#include "services/namenode/datanode/memory_store.h"

namespace namenode {
namespace {

constexpr uint64_t kMaxCapacity = uint64_t{1} << 60;

void WarnOfSmallBudget(const DataNodeOptions& options, const darpc::Server& server) {
  const size_t budget = darpc::PinnedMemoryInUse().budget;
  if (!options.data_dir.empty() || budget >= options.capacity) return;
  if (std::ranges::count(server.transports(), darpc::Transport::kRdma) == 0) return;
  options.log(darpc::LogLevel::kWarning,
              absl::StrCat("the locked-memory budget of ", budget >> 10,
                           " KiB is less than the capacity of ", options.capacity >> 10,
                           " KiB, so on rdma the CPU will copy the blocks that do not fit; raise "
                           "it with ulimit -l"));
}

}  // namespace

absl::StatusOr<std::unique_ptr<DataNode>> DataNode::Open(DataNodeOptions options) {
  if (options.capacity < Footprint(1) || options.capacity > kMaxCapacity) {
    return absl::InvalidArgumentError("--capacity must be from 4KiB to 1EiB, such as 1GiB");
  }
  if (options.repair_rate < 4096) {
    return absl::InvalidArgumentError("--repair-rate must be at least 4KiB, such as 64MiB");
  }
  if (options.scrub_interval <= absl::ZeroDuration()) {
    return absl::InvalidArgumentError("--scrub-interval must be more than zero");
  }

  // This checks the options, so it comes before the store creates its directory.
  absl::StatusOr<std::unique_ptr<Membership>> membership = Membership::Create(options);
  if (!membership.ok()) return membership.status();
  absl::StatusOr<std::unique_ptr<BlockStore>> store =
      options.data_dir.empty()
          ? MemoryStore::Open(options.capacity, options.max_grants)
          : DiskStore::Open(options.data_dir, options.capacity, std::move(options.log));
  if (!store.ok()) return store.status();
  return absl::WrapUnique(new DataNode(*std::move(store), *std::move(membership)));
}

DataNode::DataNode(std::unique_ptr<BlockStore> store, std::unique_ptr<Membership> membership)
    : store_(std::move(store)), membership_(std::move(membership)) {}

DataNode::~DataNode() = default;

DatanodeId DataNode::id() const { return store_->id(); }
std::vector<darpc::Service*> DataNode::services() { return {store_.get()}; }
darpc::ServerHooks DataNode::hooks() { return store_->hooks(); }

void DataNode::Start(darpc::Server& server) {
  WarnOfSmallBudget(membership_->options(), server);
  membership_->Start(*store_, server);
}

bool DataNode::AwaitInService(absl::Duration timeout) {
  return membership_->AwaitInService(timeout);
}

void DataNode::AwaitFirstAttempt() { membership_->AwaitFirstAttempt(); }
void DataNode::Stop() { membership_->Stop(); }

}  // namespace namenode
