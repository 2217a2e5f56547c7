#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "services/namenode/common/mutex.h"
#include "services/namenode/server/clock.h"
#include "services/namenode/server/cluster/datanode_manager.h"

namespace namenode {

// Knows which files are being read, and keeps the blocks of a removed file until its readers have
// finished. Like leases, readers are not stored. The Leader owns it, and any thread may call it.
// The lock order is the tree's lock, then this mutex, then the DatanodeManager's.
class ReaderTable {
 public:
  enum class ReaderId : uint64_t { kNone };

  // A removed file's blocks are kept for at most this long.
  static constexpr std::chrono::minutes kGracePeriod{10};

  // A client's further readers work, but keep no file.
  static constexpr size_t kMaxReadersPerClient = 65536;

  ReaderTable(DatanodeManager& datanodes, Clock clock)
      : datanodes_(datanodes), clock_(std::move(clock)) {}

  // These two require the tree's lock. Opening a reader again moves it to the new file.
  void Open(ClientId client, ReaderId reader, NodeId file);
  void OnRemoved(const Node& file);

  void Close(ClientId client, ReaderId reader);
  void RemoveClient(ClientId client);
  void EndExpired();

 private:
  struct OpenFile {
    size_t readers = 0;
    Extents removed_extents = {};
  };

  void Release(NodeId file) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  DatanodeManager& datanodes_;
  const Clock clock_;

  Mutex mutex_;
  absl::flat_hash_map<ClientId, absl::flat_hash_map<ReaderId, NodeId>> by_client_
      ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<NodeId, OpenFile> files_ ABSL_GUARDED_BY(mutex_);
  std::deque<std::pair<Instant, NodeId>> expiries_ ABSL_GUARDED_BY(mutex_);  // The earliest first.
};

}  // namespace namenode
