#pragma once

#include "darpc/log.h"
#include "darpc/server.h"

namespace namenode {

// Hooks that give `log` one line as each connection opens, and one as it closes:
//
//   connection 7 from 192.0.2.1:40312 over rdma (queue pair 18) opened on core 0
//   connection 7 from 192.0.2.1:40312 over rdma (queue pair 18) closed: REASON
darpc::ServerHooks LogConnections(const darpc::LogSink& log);

}  // namespace namenode
