#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "src/base/mapping.h"
#include "src/base/weak_set.h"
#include "src/transport/common/one_sided.h"
#include "src/transport/verbs/handles.h"
#include "src/transport/verbs/registry.h"
#include "src/transport/verbs/slot_pool.h"

namespace darpc::internal::verbs {

class Instance;

// Whether a connection has `LinkOptions::trust_peers`.
enum class Trust : bool { kNone, kPeers };

// A PD and the memory that is registered in it. A registration's key works on every queue pair of
// its PD, so connections that trust their peers share one, and all others another. In the latter,
// no registration of the application's memory is open to a peer except through a window.
//
// It is a part of its Instance. For the manager's thread, except for the const methods.
class ProtectionDomain {
 public:
  ProtectionDomain(Instance& instance, Trust trust) : instance_(instance), trust_(trust) {}

  absl::Status Open();

  Instance& instance() const { return instance_; }
  ibv_pd& pd() const { return *pd_; }

  // Whether the device may move bulk data at all.
  bool allows_one_sided() const;

  OneSided::Keys keys() const;

  // The rights with which bulk memory is registered.
  int BulkAccess(bool writable) const;

  // The byte that peers may read, and the one that a read of theirs lands in.
  RemoteKey probe_source() const;
  ibv_sge probe_target() const;

  std::shared_ptr<SlotPool> PoolFor(const SlotPool::Kind& kind);
  Registry& registry() { return registry_; }

 private:
  int read_target_access() const;

  Instance& instance_;
  const Trust trust_;
  PdHandle pd_;
  std::optional<Mapping> probe_page_;
  MrHandle probe_source_;
  MrHandle probe_target_;
  Registry registry_{*this};
  WeakSet<SlotPool> pools_;
};

}  // namespace darpc::internal::verbs
