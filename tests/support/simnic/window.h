// Memory windows of type 2, each tied to the queue pair that binds it. Requires the simulation's
// lock, except where noted.

#pragma once

#include <cstdint>

#include "tests/support/simnic/objects.h"

namespace darpc::simnic {

// These two are the device's operations, and take the lock themselves.
ibv_mw* AllocWindow(ibv_pd* pd, ibv_mw_type type);
int DeallocWindow(ibv_mw* handle);

bool IsWindowKey(uint32_t rkey);

// The bound window that has this key now, or null.
const Mw* FindWindow(uint32_t rkey);

// Carries out a bind or an invalidation. If it is not allowed, reports a violation and returns
// false.
bool ChangeWindow(Qp& qp, const Request& request);

}  // namespace darpc::simnic
