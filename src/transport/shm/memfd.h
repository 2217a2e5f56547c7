// The shared memory of one connection: two rings in a memfd, which has no name and so goes away
// with the last process that maps it, however that process ends.
#pragma once

#include "absl/status/statusor.h"
#include "src/base/fd.h"
#include "src/base/mapping.h"
#include "src/transport/common/preamble.h"
#include "src/transport/shm/ring.h"

namespace darpc::internal::shm {

// The ring towards the server comes first.
struct Layout {
  Layout(const Preamble& client, const Preamble& server);

  size_t bytes() const { return to_server.bytes() + to_client.bytes(); }

  RingShape to_server;
  RingShape to_client;
};

absl::StatusOr<Fd> CreateMemfd(const Layout& layout);

// Refuses memory that its creator could shrink, which would turn a load here into SIGBUS.
absl::StatusOr<Mapping> MapMemfd(const Fd& memfd, const Layout& layout);

}  // namespace darpc::internal::shm
