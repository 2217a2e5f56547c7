#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "services/namenode/common/mutex.h"
#include "services/namenode/server/clock.h"
#include "services/namenode/server/cluster/datanode_manager.h"
#include "services/namenode/server/peer_info.h"
#include "services/namenode/server/tree/id_allocator.h"

namespace namenode {

// Tracks which client may write which file, and the blocks that each writer has yet to commit.
// Leases are not stored, since a restart closes every connection and so ends every lease.
//
// The Leader owns it, and any thread may call it. The lock order is the tree's lock, then this
// mutex, then the DatanodeManager's.
class LeaseManager {
 public:
  // Identifies a file's contents. The id and size suffice, since a file only ever grows.
  struct Version {
    static Version Of(const Node* file) {
      return file != nullptr ? Version{file->id, file->size()} : Version{};
    }

    bool operator==(const Version&) const = default;

    NodeId file;
    uint64_t size;
  };

  // The file or path that a lease covers.
  struct Target {
    Node* file;        // Guarded by the tree's lock. Null for a replacement until it closes.
    std::string path;  // In the form of `Path::ToString`.
    Version found;     // The file that was at the path when the lease was granted.
    StorageClass storage_class;  // If it is ANY, the first block decides it.
    int replicas;                // Zero stands for the default of that class.
    bool writes_every_copy;
  };

  // Adds the blocks to the file, or returns an error. There is one for each checksum of the commit.
  using Apply =
      absl::FunctionRef<absl::Status(const Target& target, std::span<const Placement> blocks)>;

  LeaseManager(DatanodeManager& datanodes, IdAllocator& ids, Clock clock,
               std::chrono::milliseconds term)
      : datanodes_(datanodes), ids_(ids), clock_(std::move(clock)), term_(term) {}

  std::chrono::milliseconds term() const { return term_; }
  size_t size();

  // Every use of this object also ends the expired leases. Heartbeats call this, so that leases
  // expire on an idle NameNode too.
  void EndExpired();

  void AddClient(ClientId client);
  void RemoveClient(ClientId client);

  // The caller must hold the tree's lock, so that a check stays true until it is acted on.

  absl::Status CheckQuota(ClientId client);
  absl::Status CheckUnleased(const Node& file);
  absl::Status CheckUnleased(const std::string& path);  // Checks the leases of replacements.
  Epoch Grant(ClientId client, Target target);
  absl::Status Commit(ClientId client, const CommitRequest& request, Apply apply);
  void OnRemoved(const Node& file);

  // These do not need the tree's lock.

  absl::Status Allocate(const PeerInfo& client, const AllocateBlockRequest& request,
                        AllocateBlockReply& reply);
  absl::Status Renew(ClientId client, Epoch epoch);
  absl::Status Abandon(ClientId client, Epoch epoch);

 private:
  struct Entry {
    ClientId client;
    Target target;
    Instant expiry;
    uint32_t committed = 0;
    std::map<uint32_t, Placement> allocated = {};  // By index.
  };

  void Expire() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<Entry*> FindAndRenew(ClientId client, Epoch epoch)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status ConflictError(Epoch epoch) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void End(Epoch epoch) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  DatanodeManager& datanodes_;
  IdAllocator& ids_;
  const Clock clock_;
  const std::chrono::milliseconds term_;

  Mutex mutex_;
  std::map<Epoch, Entry> leases_ ABSL_GUARDED_BY(mutex_);
  std::set<std::pair<Instant, Epoch>> by_expiry_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<const Node*, Epoch> by_file_ ABSL_GUARDED_BY(mutex_);
  // The leases that have no file yet.
  absl::flat_hash_map<std::string, Epoch> by_path_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<ClientId, absl::flat_hash_set<Epoch>> by_client_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace namenode
