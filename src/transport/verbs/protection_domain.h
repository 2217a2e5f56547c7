#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "darpc/options.h"
#include "src/base/mapping.h"
#include "src/base/weak_set.h"
#include "src/transport/common/one_sided.h"
#include "src/transport/verbs/handles.h"
#include "src/transport/verbs/registration_cache.h"
#include "src/transport/verbs/slot_pool.h"

namespace darpc::internal::verbs {

class Instance;

// Tells whether a connection has `LinkOptions::trust_peers`.
enum class Trust : bool { kNone, kPeers };

inline Trust TrustOf(const LinkOptions& options) {
  return options.trust_peers ? Trust::kPeers : Trust::kNone;
}

// A PD and the memory that is registered in it. A registration's key works on every queue pair of
// its PD, so connections that trust their peers share one PD, and all others share a second. In the
// second, the application's memory is open to a peer only through a window.
//
// Its Instance owns it. Only the manager thread may use it, except for the const methods.
class ProtectionDomain {
 public:
  ProtectionDomain(Instance& instance, Trust trust) : instance_(instance), trust_(trust) {}

  absl::Status Open();

  Instance& instance() const { return instance_; }
  ibv_pd& pd() const { return *pd_; }

  // Tells whether the device may move bulk data at all.
  bool allows_one_sided() const;

  OneSided::Keys keys() const;

  // Returns the access flags with which bulk memory is registered.
  int BulkAccess(bool writable) const;

  // A probe reads the peer's source byte into this side's target byte.
  RemoteKey probe_source() const;
  ibv_sge probe_target() const;

  std::shared_ptr<SlotPool> PoolFor(const SlotPool::Kind& kind);
  RegistrationCache& registry() { return registry_; }

 private:
  int read_target_access() const;
  bool ProbeWindows() const;

  Instance& instance_;
  const Trust trust_;
  PdHandle pd_;
  bool has_windows_ = false;
  std::optional<Mapping> probe_page_;
  MrHandle probe_source_;
  MrHandle probe_target_;
  RegistrationCache registry_{*this};
  WeakSet<SlotPool> pools_;
};

}  // namespace darpc::internal::verbs
