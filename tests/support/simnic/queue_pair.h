// Every change of a queue pair's phase. Requires the simulation's lock.

#pragma once

#include "tests/support/simnic/objects.h"

namespace darpc::simnic {

// The connection is up: the queue pair may send, and what its peer has been retrying arrives.
void MakeReady(Qp& qp);

// Applies rdma_disconnect to the caller's own queue pair.
void Stop(Qp& qp);

// Enters the error state, and flushes every request that has not succeeded or failed in its turn.
void Break(Qp& qp);

// As Break, but the oldest unfinished send, or else receive, completes with `status`.
void BreakWithStatus(Qp& qp, ibv_wc_status status);

void BreakWithEvent(Qp& qp, ibv_event_type event);

// Marks the queue pair's device as removed, so its queues are never flushed.
void MarkGone(Qp& qp);

}  // namespace darpc::simnic
