// These functions tell more about a status from darpc than its code and message do.
#pragma once

#include <optional>

#include "absl/status/status.h"

namespace darpc {

// Returns false only if no handler saw the request. Sending it again is then safe for any method.
bool MayHaveRun(const absl::Status& status);

// Why no connection was made.
enum class ConnectFailure {
  kNameNotFound,
  kNoDevice,  // No RDMA device serves the address.
  kNoRoute,
  kNobodyListening,
  kRejected,  // The accept hook, the connection limit, or a check of a key or certificate refused.
  kVersionMismatch,
  kTimedOut,
};

// Returns the cause of a status from `Channel::Connect`, or from a call that found no connection.
// It is empty for any other status, and for local faults such as a lack of descriptors.
std::optional<ConnectFailure> ConnectFailureOf(const absl::Status& status);

}  // namespace darpc
