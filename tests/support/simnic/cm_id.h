// rdma_cm ids and their events. Requires the simulation's lock.

#pragma once

#include <initializer_list>

#include "tests/support/simnic/objects.h"

namespace darpc::simnic {

Id& CreateId(rdma_event_channel* channel);

// Ends the id's connection, drops its unfetched events and destroys it, without checks.
void DestroyId(Id& id);

// Queues an event on the id's channel. The caller may fill in the rest of it.
CmEvent& Post(Id& id, rdma_cm_event_type type, int status = 0);

inline constexpr std::initializer_list<Id::State> kAnyState = {};

// Checks the preconditions of an rdma_cm call named `function`, which requires the id to be in one
// of `states`. Returns the id, or null with errno set if the call must fail.
Id* BeginCall(rdma_cm_id* handle, const char* function, Call call,
              std::initializer_list<Id::State> states);

}  // namespace darpc::simnic
