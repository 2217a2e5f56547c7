// Carries out queued requests between connected queue pairs. Requires the simulation's lock.

#pragma once

#include "tests/support/simnic/objects.h"

namespace darpc::simnic {

// The queue pair at the other end, in whatever phase; null if there is none, or no way to it.
Qp* PeerOf(const Qp& qp);

// Starts every request that can start, and reports the completions that are due. Whatever lifts an
// obstacle calls this again.
void Transmit(Qp& qp);

// Finishes the READs and WRITEs that are in flight, then calls Transmit.
void LandTransfers(Qp& qp);

// See CutConnection.
void Cut(Qp& qp, AfterCut after);

}  // namespace darpc::simnic
