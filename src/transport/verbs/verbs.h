// The functions of the verbs transport's TransportFactory. This header does not include rdma-core.
#pragma once

#include "src/transport/common/transport_factory.h"

namespace darpc::internal::verbs {

absl::StatusOr<std::unique_ptr<Listener>> Listen(const ListenRequest& request);
absl::StatusOr<std::unique_ptr<Connector>> Connect(ConnectRequest request);

// rdma_cm takes a loopback address, but picks no real route for it.
inline constexpr char kLoopbackProblem[] =
    "no RDMA device serves a loopback address; use the address of the device's interface";

}  // namespace darpc::internal::verbs
