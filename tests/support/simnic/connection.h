// The connection manager's state machine, from rdma_connect to TIMEWAIT_EXIT. Requires the
// simulation's lock.

#pragma once

#include "tests/support/simnic/objects.h"

namespace darpc::simnic {

// Does what rdma_get_cm_event does before it hands an event over, and may change the event.
void OnFetched(CmEvent& event);

// Unpairs an id from its peer and tells neither. Returns the former peer, or null.
Id* Unpair(Id& id);

// Unpairs an id from its peer, and tells the peer.
void UnpairAndNotify(Id& id);

}  // namespace darpc::simnic
