// These functions make real calls through darpc's public API. Each function returns within a few
// times the `connect_timeout` of its options.
#pragma once

#include <string>
#include <vector>

#include "darpc/channel.h"
#include "darpc/metadata.h"
#include "tools/darpc/doctor/facts.h"

namespace darpc::doctor {

// Calls a server of its own on shm, on tcp, and on each RDMA port that should work.
std::vector<SelfCall> CallSelf(const Host& host, const ChannelOptions& options);

// Connects to one address as a client would, and asks the server for its health.
ServerProbe ProbeServer(const std::string& address, const ChannelOptions& options,
                        const Metadata& metadata = {});

}  // namespace darpc::doctor
