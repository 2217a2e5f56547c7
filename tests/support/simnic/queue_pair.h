// The life of a queue pair: every change of its phase is here. Requires the simulation's lock.

#pragma once

#include "tests/support/simnic/objects.h"

namespace darpc::simnic {

// The connection is up: the queue pair may send, and what its peer has been retrying arrives.
void MakeReady(Qp& qp);

// What rdma_disconnect does to its own queue pair.
void Stop(Qp& qp);

// Enters the error state, and flushes every request that has not succeeded or failed in its turn.
void Break(Qp& qp);

// As Break, but the oldest unfinished send, or else receive, completes with `status`.
void BreakWithStatus(Qp& qp, ibv_wc_status status);

void BreakWithEvent(Qp& qp, ibv_event_type event);

// The device is gone, and with it whatever would have flushed the queues.
void Abandon(Qp& qp);

}  // namespace darpc::simnic
