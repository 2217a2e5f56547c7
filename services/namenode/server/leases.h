#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "services/namenode/server/datanodes.h"
#include "services/namenode/server/tree/id_source.h"
#include "services/namenode/server/visitor.h"

namespace namenode {

// Who may write which file, and the blocks that they have yet to commit. None of it is stored: a
// restart ends every connection, and so every lease. For any thread. Its lock comes after the
// tree's, and before that of the Datanodes.
class Leases {
 public:
  // Tells the contents of files apart, since a file only ever grows.
  struct Version {
    static Version Of(const Node* file) {
      return file != nullptr ? Version{file->id, file->size()} : Version{};
    }

    bool operator==(const Version&) const = default;

    NodeId file;
    uint64_t size;
  };

  // What a lease is for.
  struct Target {
    Node* file;        // For use under the tree's lock. Null if it appears only when it is closed.
    std::string path;  // As `Path::ToString` spells it.
    Version found;     // What was at the path when it was opened.
    StorageClass storage_class;  // If there is none, the first block decides it.
  };

  // Adds the blocks to the file, or says why not. Their ends count from the first of them.
  using Apply = absl::FunctionRef<absl::Status(const Target& target, const Extents& blocks)>;

  Leases(Datanodes& datanodes, IdSource& ids, Clock clock, std::chrono::milliseconds term)
      : datanodes_(datanodes), ids_(ids), clock_(std::move(clock)), term_(term) {}

  std::chrono::milliseconds term() const { return term_; }
  size_t size();

  // A lease ends at the first use of this object after its term, and heartbeats make sure of one.
  void EndExpired();

  void AddClient(ClientId client);
  void RemoveClient(ClientId client);

  // These need the tree's lock, so that nothing comes between a check and what follows from it.

  absl::Status CheckQuota(ClientId client);
  absl::Status CheckUnleased(const Node& file);
  absl::Status CheckUnleased(
      const std::string& path);  // By the writer of a file that is yet to appear.
  Epoch Grant(ClientId client, Target target);
  absl::Status Commit(ClientId client, const CommitRequest& request, Apply apply);
  void OnRemoved(const Node& file);

  // These do not.

  absl::Status Allocate(const Visitor& client, const AllocateBlockRequest& request,
                        AllocateBlockReply& reply);
  absl::Status Renew(ClientId client, Epoch epoch);
  absl::Status Abandon(ClientId client, Epoch epoch);

 private:
  struct Allotment {
    Replica replica;
    uint32_t length;
  };

  struct Entry {
    ClientId client;
    Target target;
    Instant expiry;
    uint32_t committed = 0;
    std::map<uint32_t, Allotment> allotted = {};  // By index.
  };

  [[nodiscard]] std::unique_lock<std::mutex> LockAndExpire();
  absl::StatusOr<Entry*> Use(ClientId client, Epoch epoch);
  absl::Status TakenBy(Epoch epoch) const;
  void End(Epoch epoch);

  Datanodes& datanodes_;
  IdSource& ids_;
  const Clock clock_;
  const std::chrono::milliseconds term_;

  std::mutex mutex_;
  std::map<Epoch, Entry> leases_;
  std::set<std::pair<Instant, Epoch>> by_expiry_;
  absl::flat_hash_map<const Node*, Epoch> by_file_;
  absl::flat_hash_map<std::string, Epoch> by_path_;  // Those without a file.
  absl::flat_hash_map<ClientId, absl::flat_hash_set<Epoch>> by_client_;
};

}  // namespace namenode
