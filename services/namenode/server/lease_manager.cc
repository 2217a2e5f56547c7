#include "services/namenode/server/lease_manager.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "services/namenode/common/messages.h"

namespace namenode {
namespace {

constexpr int kMaxToAvoid = 1024;

absl::Status CheckAllocation(const AllocateBlockRequest& request) {
  if (request.length() == 0 || request.length() > kMaxBlockLength) {
    return absl::InvalidArgumentError(
        absl::StrCat("a block has 1 to ", kMaxBlockLength, " bytes, not ", request.length()));
  }
  if (request.index() >= kMaxBlocksPerFile) {
    return absl::OutOfRangeError(absl::StrCat("a file has at most ", kMaxBlocksPerFile, " blocks"));
  }
  if (request.avoid_size() > kMaxToAvoid) {
    return absl::InvalidArgumentError(absl::StrCat("at most ", kMaxToAvoid, " can be avoided"));
  }
  return absl::OkStatus();
}

}  // namespace

void LeaseManager::Expire() {
  while (!by_expiry_.empty() && by_expiry_.begin()->first <= clock_()) {
    End(by_expiry_.begin()->second);
  }
}

void LeaseManager::EndExpired() {
  const MutexLock lock(mutex_);
  Expire();
}

size_t LeaseManager::size() {
  const MutexLock lock(mutex_);
  Expire();
  return leases_.size();
}

void LeaseManager::AddClient(ClientId client) {
  const MutexLock lock(mutex_);
  by_client_.try_emplace(client);
}

void LeaseManager::RemoveClient(ClientId client) {
  const MutexLock lock(mutex_);
  for (const Epoch epoch : std::exchange(by_client_[client], {})) End(epoch);
  by_client_.erase(client);
}

absl::Status LeaseManager::CheckQuota(ClientId client) {
  const MutexLock lock(mutex_);
  Expire();
  if (by_client_.at(client).size() < kMaxLeasesPerClient) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("this client is writing ", kMaxLeasesPerClient, " files, which is the limit"));
}

absl::Status LeaseManager::CheckUnleased(const Node& file) {
  const MutexLock lock(mutex_);
  Expire();
  const auto found = by_file_.find(&file);
  return found != by_file_.end() ? ConflictError(found->second) : absl::OkStatus();
}

absl::Status LeaseManager::CheckUnleased(const std::string& path) {
  const MutexLock lock(mutex_);
  Expire();
  const auto found = by_path_.find(path);
  return found != by_path_.end() ? ConflictError(found->second) : absl::OkStatus();
}

absl::Status LeaseManager::ConflictError(Epoch epoch) const {
  return absl::FailedPreconditionError(
      absl::StrCat("the client on connection ", Raw(leases_.at(epoch).client), " is writing it"));
}

Epoch LeaseManager::Grant(ClientId client, Target target) {
  const MutexLock lock(mutex_);
  const auto epoch = ids_.Next<Epoch>();
  (target.file != nullptr ? by_file_[target.file] : by_path_[target.path]) = epoch;
  by_client_.at(client).insert(epoch);
  const Instant expiry = clock_() + term_;
  by_expiry_.emplace(expiry, epoch);
  leases_.emplace(epoch, Entry{client, std::move(target), expiry});
  return epoch;
}

absl::StatusOr<LeaseManager::Entry*> LeaseManager::FindAndRenew(ClientId client, Epoch epoch) {
  const auto found = leases_.find(epoch);
  if (found == leases_.end()) return LeaseEndedError();
  Entry& lease = found->second;
  if (lease.client != client) return absl::PermissionDeniedError("the lease is another client's");
  by_expiry_.erase({lease.expiry, epoch});
  lease.expiry = clock_() + term_;
  by_expiry_.emplace(lease.expiry, epoch);
  return &lease;
}

absl::Status LeaseManager::Renew(ClientId client, Epoch epoch) {
  const MutexLock lock(mutex_);
  Expire();
  return FindAndRenew(client, epoch).status();
}

absl::Status LeaseManager::Allocate(const PeerInfo& client, const AllocateBlockRequest& request,
                                    AllocateBlockReply& reply) {
  if (absl::Status valid = CheckAllocation(request); !valid.ok()) return valid;
  const MutexLock lock(mutex_);
  Expire();
  const absl::StatusOr<Entry*> used = FindAndRenew(client.id, Epoch{request.epoch()});
  if (!used.ok()) return used.status();
  Entry& lease = **used;
  if (request.index() < lease.committed) {
    return absl::FailedPreconditionError(absl::StrCat("block ", request.index(), " is committed"));
  }

  const PlacementConstraints constraints = {
      lease.target.storage_class, client.host,
      std::span(request.avoid().data(), request.avoid().size())};
  auto found = lease.allocated.find(request.index());
  if (found != lease.allocated.end()) {
    const Allocation& old = found->second;
    if (old.length != request.length() ||
        std::ranges::count(constraints.avoid, Raw(old.replica.datanode)) > 0) {
      datanodes_.FreeUncommitted(old.replica, old.length);
      lease.allocated.erase(std::exchange(found, lease.allocated.end()));
    }
  }
  if (found == lease.allocated.end()) {
    const absl::StatusOr<Placement> placed = datanodes_.Place(request.length(), constraints);
    if (!placed.ok()) return placed.status();
    lease.target.storage_class = placed->storage_class;
    found = lease.allocated.emplace(request.index(), Allocation{placed->replica, request.length()})
                .first;
  }
  const Replica replica = found->second.replica;
  reply.set_block_id(Raw(replica.block));
  datanodes_.Describe(replica.datanode, *reply.mutable_datanode());
  return absl::OkStatus();
}

absl::Status LeaseManager::Commit(ClientId client, const CommitRequest& request, Apply apply) {
  const MutexLock lock(mutex_);
  Expire();
  const absl::StatusOr<Entry*> used = FindAndRenew(client, Epoch{request.epoch()});
  if (!used.ok()) return used.status();
  Entry& lease = **used;

  Extents blocks;
  auto next = lease.allocated.begin();
  for (const uint64_t checksum : request.checksums()) {
    const size_t index = lease.committed + blocks.size();
    if (next == lease.allocated.end() || next->first != index) {
      return absl::FailedPreconditionError(absl::StrCat("block ", index, " was never allocated"));
    }
    const auto& [replica, length] = next++->second;
    if (datanodes_.MayHaveLostItsBlocks(replica.datanode)) {
      return absl::UnavailableError(
          absl::StrCat("block ", index, " is on a memory datanode that has left"));
    }
    const uint64_t start = blocks.empty() ? 0 : blocks.back().end;
    blocks.push_back({replica.block, replica.datanode, start + length, checksum});
  }
  if (absl::Status applied = apply(lease.target, blocks); !applied.ok()) return applied;

  // The blocks stay held even if the store then fails, since a restart may find them in the file.
  lease.allocated.erase(lease.allocated.begin(), next);
  lease.committed += blocks.size();
  if (request.close()) End(Epoch{request.epoch()});
  return absl::OkStatus();
}

absl::Status LeaseManager::Abandon(ClientId client, Epoch epoch) {
  const MutexLock lock(mutex_);
  Expire();
  absl::Status held = FindAndRenew(client, epoch).status();
  if (held.ok()) End(epoch);
  return held;
}

void LeaseManager::OnRemoved(const Node& file) {
  const MutexLock lock(mutex_);
  if (const auto found = by_file_.find(&file); found != by_file_.end()) End(found->second);
}

void LeaseManager::End(Epoch epoch) {
  const Entry lease = std::move(leases_.extract(epoch).mapped());
  by_expiry_.erase({lease.expiry, epoch});
  const Target& target = lease.target;
  target.file != nullptr ? by_file_.erase(target.file) : by_path_.erase(target.path);
  by_client_.at(lease.client).erase(epoch);
  for (const auto& [index, allocation] : lease.allocated) {
    datanodes_.FreeUncommitted(allocation.replica, allocation.length);
  }
}

}  // namespace namenode
