#pragma once

#include "services/namenode/server/committer.h"
#include "services/namenode/server/core_lock.h"
#include "services/namenode/server/datanodes.h"
#include "services/namenode/server/door.h"
#include "services/namenode/server/leases.h"
#include "services/namenode/server/tree/tree.h"

namespace namenode {

// The parts of a NameNode that its services use.
struct Parts {
  NamespaceId namespace_id;
  const Tree& tree;  // Read it under `lock`, and change it through `committer`.
  CoreLock& lock;
  Committer& committer;
  Datanodes& datanodes;
  Leases& leases;
  const Door& door;
};

}  // namespace namenode
