// The functions of the tcp transport's TransportFactory.
#pragma once

#include "src/transport/common/transport_factory.h"

namespace darpc::internal::tcp {

absl::StatusOr<std::unique_ptr<Listener>> Listen(const ListenRequest& request);
absl::StatusOr<std::unique_ptr<Connector>> Connect(ConnectRequest request);

}  // namespace darpc::internal::tcp
