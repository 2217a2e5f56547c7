// The connection manager's state machine, from rdma_connect to TIMEWAIT_EXIT. Requires the
// simulation's lock.

#pragma once

#include "tests/support/simnic/objects.h"

namespace darpc::simnic {

// Does what rdma_get_cm_event does before it hands an event over, and may change the event.
void OnFetched(CmEvent& event);

// Parts an id from its peer and tells neither. Returns the former peer, or null.
Id* Sever(Id& id);

// Parts an id from its peer, and tells the peer.
void HangUp(Id& id);

}  // namespace darpc::simnic
