#include "services/namenode/server/lease_manager.h"

#include <algorithm>
#include <vector>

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

  if (request.index() - lease.committed >= kMaxBlocksPerCommit) {
    return absl::OutOfRangeError(absl::StrCat("a commit has at most ", kMaxBlocksPerCommit,
                                              " blocks; to write more, append and flush"));
  }
  Target& target = lease.target;
  const PlacementConstraints constraints = {
      target.storage_class, target.writes_every_copy ? target.replicas : 1, client.host,
      std::span(request.avoid().data(), request.avoid().size())};
  const auto is_avoided = [&](DatanodeId id) {
    return std::ranges::count(constraints.avoid, Raw(id)) > 0;
  };

  // A failed write may still arrive, so no copy of that block is kept.
  auto found = lease.allocated.find(request.index());
  if (found != lease.allocated.end() &&
      (found->second.length != request.length() ||
       std::ranges::any_of(found->second.datanodes, is_avoided))) {
    datanodes_.FreeUncommitted(found->second);
    lease.allocated.erase(std::exchange(found, lease.allocated.end()));
  }
  if (found == lease.allocated.end()) {
    absl::StatusOr<Placement> placed = datanodes_.Place(request.length(), constraints);
    if (!placed.ok()) return placed.status();
    target.storage_class = placed->storage_class;
    found = lease.allocated.emplace(request.index(), *std::move(placed)).first;
  }
  reply.set_block_id(Raw(found->second.block));
  for (const DatanodeId id : found->second.datanodes) {
    Datanode& datanode =
        reply.has_datanode() ? *reply.add_more_datanodes() : *reply.mutable_datanode();
    if (!datanodes_.Describe(id, datanode)) datanode.set_id(Raw(id));
  }
  return absl::OkStatus();
}

absl::Status LeaseManager::Commit(ClientId client, const CommitRequest& request, Apply apply) {
  const MutexLock lock(mutex_);
  Expire();
  const absl::StatusOr<Entry*> used = FindAndRenew(client, Epoch{request.epoch()});
  if (!used.ok()) return used.status();
  Entry& lease = **used;

  std::vector<Placement> blocks;
  auto next = lease.allocated.begin();
  while (std::ssize(blocks) < request.checksums_size()) {
    const size_t index = lease.committed + blocks.size();
    if (next == lease.allocated.end() || next->first != index) {
      return absl::FailedPreconditionError(absl::StrCat("block ", index, " was never allocated"));
    }
    if (datanodes_.MayHaveLostACopy(blocks.emplace_back(next++->second))) {
      return absl::UnavailableError(absl::StrCat(
          "block ", index, " is on a memory datanode that has left, or on a forgotten datanode"));
    }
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
  for (const auto& [index, placement] : lease.allocated) datanodes_.FreeUncommitted(placement);
}

}  // namespace namenode
