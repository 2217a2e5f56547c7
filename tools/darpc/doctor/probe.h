// These functions make real calls through darpc's public API. Each function returns within a few
// times its timeout.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "darpc/key.h"
#include "darpc/metadata.h"
#include "tools/darpc/doctor/facts.h"

namespace darpc::doctor {

// Calls a server of its own on shm, on tcp, and on each RDMA port that should work.
std::vector<SelfCall> CallSelf(const Host& host, absl::Duration timeout);

// Connects to one address as a client would, and asks the server for its health.
ServerProbe ProbeServer(const std::string& address, const std::optional<Key>& key,
                        absl::Duration timeout, const Metadata& metadata = {});

}  // namespace darpc::doctor
