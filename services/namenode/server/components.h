#pragma once

#include "services/namenode/server/admission.h"
#include "services/namenode/server/committer.h"
#include "services/namenode/server/datanode_manager.h"
#include "services/namenode/server/lease_manager.h"
#include "services/namenode/server/sharded_lock.h"
#include "services/namenode/server/tree/tree.h"

namespace namenode {

// References to the components that the services use. The NameNode owns the components.
struct Components {
  NamespaceId namespace_id;
  const Tree& tree;  // Read it under `lock`, and change it through `committer`.
  ShardedLock& lock;
  Committer& committer;
  DatanodeManager& datanodes;
  LeaseManager& leases;
  const Admission& admission;
};

}  // namespace namenode
