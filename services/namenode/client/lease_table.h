#pragma once

#include <cstdint>
#include <mutex>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "services/namenode/client/timer.h"
#include "services/namenode/common/protocol.h"
#include "services/namenode/proto/namenode.pb.h"

namespace namenode::internal {

// The leases that a client believes it holds, and when to renew them. For any thread.
//
// A NameNode with a new namespace may hand out an old epoch again, so a writer must stop using its
// own once it has left the table.
class LeaseTable {
 public:
  struct Ticket {
    Epoch epoch;
    uint64_t serial;  // Never repeats.
  };

  struct Renewal {
    RenewLeasesRequest request;
    uint64_t last_serial = 0;
  };

  Ticket Add(const Lease& lease);
  bool Holds(Ticket ticket) const;

  // False if it had left already.
  bool Remove(Ticket ticket);
  void RemoveEnded(const RenewLeasesReply& reply, uint64_t last_serial);
  void Clear();

  // When to call `TakeRenewal`. Empty if there are no leases, or a call is planned soon enough.
  std::optional<Instant> PlanRenewal();
  void CancelPlan();

  // Empty if there are no leases, or that plan was replaced.
  std::optional<Renewal> TakeRenewal(Instant planned);

 private:
  mutable std::mutex mutex_;
  absl::flat_hash_map<Epoch, uint64_t> serials_;
  uint64_t last_serial_ = 0;
  NamespaceId namespace_id_ = NamespaceId::kNone;
  std::chrono::milliseconds interval_ = {};
  std::optional<Instant> planned_;
};

}  // namespace namenode::internal
