// Completion queues and their channels.

#pragma once

#include "tests/support/simnic/objects.h"

namespace darpc::simnic {

// These two are entries of ibv_context_ops, and take the simulation's lock. The rest require it.
int PollCq(ibv_cq* handle, int capacity, ibv_wc* wcs);
int ArmCq(ibv_cq* handle, int solicited_only);

// Gives the queue's CQ the completions that are due, unless a fault holds them back.
void ReportCompletions(WorkQueue& queue);

// Makes the queue pair's transfers finish when its send CQ is next polled or armed, and wakes
// whoever sleeps on that CQ.
void FinishOnNextPoll(Qp& qp);

// Detaches a queue from its CQ, purging or leaving its completions as the device would.
void Detach(WorkQueue& queue);

// Raises CQ_ERR. The CQ yields nothing more, and its queue pairs break.
void FailCq(Cq& cq);

}  // namespace darpc::simnic
