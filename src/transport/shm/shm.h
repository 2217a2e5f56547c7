// The shm transport's Driver.
#pragma once

#include "src/transport/common/driver.h"

namespace darpc::internal::shm {

absl::StatusOr<std::unique_ptr<Listener>> Listen(ListenRequest request);
absl::StatusOr<std::unique_ptr<Connector>> Connect(ConnectRequest request);

}  // namespace darpc::internal::shm
