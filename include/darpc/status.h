// What a status from darpc tells beyond its code and message.
#pragma once

#include <optional>

#include "absl/status/status.h"

namespace darpc {

// False only when no handler saw the request, so that sending it again is safe for any method.
bool MayHaveRun(const absl::Status& status);

// Why no connection was made.
enum class ConnectFailure {
  kNameNotFound,
  kNoDevice,  // No RDMA device serves the address.
  kNoRoute,
  kNobodyListening,
  kRejected,  // By the server's accept hook or its connection limit, or over a key.
  kVersionMismatch,
  kTimedOut,
};

// The cause behind a status from `Channel::Connect`, or from a call that found no connection.
// Empty for any other status, and for local faults such as a lack of descriptors.
std::optional<ConnectFailure> ConnectFailureOf(const absl::Status& status);

}  // namespace darpc
