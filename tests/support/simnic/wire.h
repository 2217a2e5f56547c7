// Carries out queued requests between connected queue pairs. Requires the simulation's lock.

#pragma once

#include "tests/support/simnic/objects.h"

namespace darpc::simnic {

// The queue pair at the other end, in whatever phase; null if there is none, or no way to it.
Qp* PeerOf(const Qp& qp);

// Starts every request that can start, and reports the completions that are due. Call it again
// whenever a request may have been unblocked.
void Transmit(Qp& qp);

// Finishes the READs and WRITEs that are in flight, then calls Transmit.
void FinishTransfers(Qp& qp);

// See CutConnection.
void Cut(Qp& qp, AfterCut after);

}  // namespace darpc::simnic
