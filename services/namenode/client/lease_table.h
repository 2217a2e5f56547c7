#pragma once

#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "darpc/namenode/namenode.pb.h"
#include "services/namenode/client/timer.h"
#include "services/namenode/common/mutex.h"
#include "services/namenode/common/protocol.h"

namespace namenode::internal {

// The leases that a client believes it holds, and when to renew them. The ClientImpl owns it, and
// any thread may call it.
//
// A NameNode with a new namespace may issue an old epoch again, so a writer must stop using its
// epoch once its lease has left the table.
class LeaseTable {
 public:
  struct Handle {
    Epoch epoch;
    uint64_t serial;  // Never repeats.
  };

  struct Renewal {
    RenewLeasesRequest request;
    uint64_t last_serial = 0;
  };

  Handle Add(const Lease& lease);
  bool Holds(Handle handle) const;

  // Returns false if the lease was not in the table.
  bool Remove(Handle handle);
  void RemoveEnded(const RenewLeasesReply& reply, uint64_t last_serial);
  void Clear();

  // Returns when to call `TakeRenewal`, or nothing if there are no leases or a renewal is already
  // planned soon enough.
  std::optional<Instant> PlanRenewal();
  void CancelPlan();

  // Returns nothing if there are no leases, or if an earlier renewal has replaced this plan.
  std::optional<Renewal> TakeRenewal(Instant planned);

 private:
  mutable Mutex mutex_;
  absl::flat_hash_map<Epoch, uint64_t> serials_ ABSL_GUARDED_BY(mutex_);
  uint64_t last_serial_ ABSL_GUARDED_BY(mutex_) = 0;
  NamespaceId namespace_id_ ABSL_GUARDED_BY(mutex_) = NamespaceId::kNone;
  std::chrono::milliseconds interval_ ABSL_GUARDED_BY(mutex_) = {};
  std::optional<Instant> planned_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace namenode::internal
