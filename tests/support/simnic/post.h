// Checks work requests and queues them.

#pragma once

#include <infiniband/verbs.h>

namespace darpc::simnic {

// The entries of ibv_context_ops. They take the simulation's lock.
int PostSend(ibv_qp* handle, ibv_send_wr* chain, ibv_send_wr** bad_wr);
int PostReceive(ibv_qp* handle, ibv_recv_wr* chain, ibv_recv_wr** bad_wr);

}  // namespace darpc::simnic
