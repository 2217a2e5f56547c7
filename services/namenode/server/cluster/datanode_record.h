#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/container/btree_set.h"
#include "darpc/namenode/namenode.pb.h"
#include "darpc/promise.h"
#include "services/namenode/server/clock.h"
#include "services/namenode/server/cluster/block_inventory.h"
#include "services/namenode/server/cluster/orphans.h"
#include "services/namenode/server/peer_info.h"

namespace namenode {

inline constexpr std::chrono::seconds kHeartbeatTimeout(10);

// The state that is dropped when a datanode's connection closes.
struct Registration {
  ClientId connection = ClientId::kNone;
  bool has_sent_heartbeat = false;  // If so, it has reported all of its blocks.

  // It has no position, and so would go back to a NameNode of format 1, or an operator has told it
  // to accept this history.
  bool needs_position = false;
  bool has_commit_to_hear = false;
  bool repairs_blocks = false;
  Divergence divergence = DIVERGENCE_NONE;
  Orphans orphans = {};
  darpc::Promise<> wake = {};

  // The blocks that it should have or has still to delete, and that its report has yet to name.
  absl::btree_set<BlockId> unreported = {};

  // The id of each Repair whose result is awaited, and those that the next heartbeat will carry.
  std::map<BlockId, uint64_t> repairs = {};
  std::vector<Repair> unsent_repairs = {};
};

// How a datanode stood when the Replicator last looked. Plans and counts rest on this, and not on
// the clock, so that they change only when the Replicator knows.
enum class Standing : uint8_t {
  kWorking,   // It is in service, and does repairs.
  kReadable,  // It only serves its blocks, because it has diverged or is from an older release.
  kAway,      // It is down, and is expected back.
  kOverdue,   // It has been down for so long that its copies no longer count.
};

// What the NameNode knows about one datanode. The DatanodeManager owns it and guards it with its
// mutex.
struct DatanodeRecord {
  DatanodeId id() const { return DatanodeId{info.id()}; }
  bool is_connected() const { return registration.connection != ClientId::kNone; }
  bool has_diverged() const { return registration.divergence != DIVERGENCE_NONE; }
  bool is_foreign() const { return registration.divergence == DIVERGENCE_NAMESPACE; }
  bool has_orphans() const { return registration.orphans.kept_blocks() > 0; }

  bool HasTimedOut(Instant now) const { return now - last_contact >= kHeartbeatTimeout; }
  bool IsUp(Instant now) const { return registration.has_sent_heartbeat && !HasTimedOut(now); }
  bool IsLive(Instant now) const { return IsUp(now) && !has_diverged(); }

  // A disk datanode belongs to the cluster until it is retired or forgotten. A memory datanode has
  // a new id at each start, so it belongs only while it is connected or has blocks.
  bool is_listed() const {
    return is_connected() || !inventory.held().empty() ||
           (has_joined && info.storage_class() == STORAGE_CLASS_DISK && !info.retiring());
  }

  // Whether its host is one of those on which a file should have copies.
  bool counts_as_host() const { return is_listed() && has_joined && !info.retiring(); }

  uint64_t used() const { return inventory.bytes() + registration.orphans.bytes(); }
  uint64_t room() const { return info.capacity() - std::min(used(), info.capacity()); }

  // Returns the share of its capacity that these bytes would take.
  double ShareOf(uint64_t bytes) const {
    return static_cast<double>(bytes) / static_cast<double>(std::max<uint64_t>(info.capacity(), 1));
  }
  double fullness() const { return ShareOf(inventory.held_bytes()); }

  bool has_blocks_to_free() const {
    if (!registration.orphans.discarded().empty()) return true;
    if (has_diverged()) return false;
    return !inventory.of_this_run().blocks.empty() ||
           (!has_orphans() && !inventory.of_earlier_runs().blocks.empty());
  }

  Datanode info;
  bool has_joined = false;  // It is false if the datanode has only ever had another namespace.
  BlockInventory inventory;
  Registration registration;
  Instant last_contact;
  bool has_registered = false;  // In this run.
  uint64_t last_placement = 0;

  Standing standing = Standing::kAway;
  std::optional<Instant> repair_failed_at;
};

using DatanodeRecords = std::map<DatanodeId, DatanodeRecord>;

}  // namespace namenode
