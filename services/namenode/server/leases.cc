#include "services/namenode/server/leases.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace namenode {
namespace {

constexpr int kMostToAvoid = 1024;

absl::Status CheckAllocation(const AllocateBlockRequest& request) {
  if (request.length() == 0 || request.length() > kMaxBlockLength) {
    return absl::InvalidArgumentError(
        absl::StrCat("a block has 1 to ", kMaxBlockLength, " bytes, not ", request.length()));
  }
  if (request.index() >= kMaxBlocksPerFile) {
    return absl::OutOfRangeError(absl::StrCat("a file has at most ", kMaxBlocksPerFile, " blocks"));
  }
  if (request.avoid_size() > kMostToAvoid) {
    return absl::InvalidArgumentError(absl::StrCat("at most ", kMostToAvoid, " can be avoided"));
  }
  return absl::OkStatus();
}

}  // namespace

std::unique_lock<std::mutex> Leases::LockAndExpire() {
  std::unique_lock lock(mutex_);
  while (!by_expiry_.empty() && by_expiry_.begin()->first <= clock_()) {
    End(by_expiry_.begin()->second);
  }
  return lock;
}

void Leases::EndExpired() { const auto lock = LockAndExpire(); }

size_t Leases::size() {
  const auto lock = LockAndExpire();
  return leases_.size();
}

void Leases::AddClient(ClientId client) {
  const std::lock_guard lock(mutex_);
  by_client_.try_emplace(client);
}

void Leases::RemoveClient(ClientId client) {
  const std::lock_guard lock(mutex_);
  for (const Epoch epoch : std::exchange(by_client_[client], {})) End(epoch);
  by_client_.erase(client);
}

absl::Status Leases::CheckQuota(ClientId client) {
  const auto lock = LockAndExpire();
  if (by_client_.at(client).size() < kMaxLeasesPerClient) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("this client is writing ", kMaxLeasesPerClient, " files, which is the limit"));
}

absl::Status Leases::CheckUnleased(const Node& file) {
  const auto lock = LockAndExpire();
  const auto found = by_file_.find(&file);
  return found != by_file_.end() ? TakenBy(found->second) : absl::OkStatus();
}

absl::Status Leases::CheckUnleased(const std::string& path) {
  const auto lock = LockAndExpire();
  const auto found = by_path_.find(path);
  return found != by_path_.end() ? TakenBy(found->second) : absl::OkStatus();
}

absl::Status Leases::TakenBy(Epoch epoch) const {
  return absl::FailedPreconditionError(
      absl::StrCat("the client on connection ", Raw(leases_.at(epoch).client), " is writing it"));
}

Epoch Leases::Grant(ClientId client, Target target) {
  const std::lock_guard lock(mutex_);
  const auto epoch = ids_.Next<Epoch>();
  (target.file != nullptr ? by_file_[target.file] : by_path_[target.path]) = epoch;
  by_client_.at(client).insert(epoch);
  const Instant expiry = clock_() + term_;
  by_expiry_.emplace(expiry, epoch);
  leases_.emplace(epoch, Entry{client, std::move(target), expiry});
  return epoch;
}

// Any use renews it.
absl::StatusOr<Leases::Entry*> Leases::Use(ClientId client, Epoch epoch) {
  const auto found = leases_.find(epoch);
  if (found == leases_.end()) {
    return absl::AbortedError(
        "the lease has ended: it expired, or its connection, its file or the NameNode went away");
  }
  Entry& lease = found->second;
  if (lease.client != client) return absl::PermissionDeniedError("the lease is another client's");
  by_expiry_.erase({lease.expiry, epoch});
  lease.expiry = clock_() + term_;
  by_expiry_.emplace(lease.expiry, epoch);
  return &lease;
}

absl::Status Leases::Renew(ClientId client, Epoch epoch) {
  const auto lock = LockAndExpire();
  return Use(client, epoch).status();
}

absl::Status Leases::Allocate(const Visitor& client, const AllocateBlockRequest& request,
                              AllocateBlockReply& reply) {
  if (absl::Status sound = CheckAllocation(request); !sound.ok()) return sound;
  const auto lock = LockAndExpire();
  const absl::StatusOr<Entry*> used = Use(client.id, Epoch{request.epoch()});
  if (!used.ok()) return used.status();
  Entry& lease = **used;
  if (request.index() < lease.committed) {
    return absl::FailedPreconditionError(absl::StrCat("block ", request.index(), " is committed"));
  }

  const Wish wish = {lease.target.storage_class, client.host,
                     std::span(request.avoid().data(), request.avoid().size())};
  auto found = lease.allotted.find(request.index());
  if (found != lease.allotted.end()) {
    const Allotment& old = found->second;
    if (old.length != request.length() ||
        std::ranges::count(wish.avoid, Raw(old.replica.datanode)) > 0) {
      datanodes_.FreeUncommitted(old.replica, old.length);
      lease.allotted.erase(std::exchange(found, lease.allotted.end()));
    }
  }
  if (found == lease.allotted.end()) {
    const absl::StatusOr<Placement> placed = datanodes_.Place(request.length(), wish);
    if (!placed.ok()) return placed.status();
    lease.target.storage_class = placed->storage_class;
    found =
        lease.allotted.emplace(request.index(), Allotment{placed->replica, request.length()}).first;
  }
  const Replica replica = found->second.replica;
  reply.set_block_id(Raw(replica.block));
  datanodes_.Describe(replica.datanode, *reply.mutable_datanode());
  return absl::OkStatus();
}

absl::Status Leases::Commit(ClientId client, const CommitRequest& request, Apply apply) {
  const auto lock = LockAndExpire();
  const absl::StatusOr<Entry*> used = Use(client, Epoch{request.epoch()});
  if (!used.ok()) return used.status();
  Entry& lease = **used;

  Extents blocks;
  auto next = lease.allotted.begin();
  for (const uint64_t checksum : request.checksums()) {
    const size_t index = lease.committed + blocks.size();
    if (next == lease.allotted.end() || next->first != index) {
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

  // They stay held even if the store then fails, since a restart may find them in the file.
  lease.allotted.erase(lease.allotted.begin(), next);
  lease.committed += blocks.size();
  if (request.close()) End(Epoch{request.epoch()});
  return absl::OkStatus();
}

absl::Status Leases::Abandon(ClientId client, Epoch epoch) {
  const auto lock = LockAndExpire();
  absl::Status held = Use(client, epoch).status();
  if (held.ok()) End(epoch);
  return held;
}

void Leases::OnRemoved(const Node& file) {
  const std::lock_guard lock(mutex_);
  if (const auto found = by_file_.find(&file); found != by_file_.end()) End(found->second);
}

void Leases::End(Epoch epoch) {
  const Entry lease = std::move(leases_.extract(epoch).mapped());
  by_expiry_.erase({lease.expiry, epoch});
  const Target& target = lease.target;
  target.file != nullptr ? by_file_.erase(target.file) : by_path_.erase(target.path);
  by_client_.at(lease.client).erase(epoch);
  for (const auto& [index, allotment] : lease.allotted) {
    datanodes_.FreeUncommitted(allotment.replica, allotment.length);
  }
}

}  // namespace namenode
