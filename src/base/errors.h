// Building the statuses that the library returns.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "darpc/status.h"
#include "src/base/text.h"

// Returns from the enclosing function if `expression`, a Status, is an error.
#define DARPC_RETURN_IF_ERROR(expression)                                   \
  do {                                                                      \
    if (absl::Status failure = (expression); !failure.ok()) return failure; \
  } while (false)

namespace darpc::internal {

// "Cannot allocate memory (ENOMEM)". Takes negative numbers too, as some providers return them.
std::string ErrnoText(int error);

// "`what`: `ErrnoText`", with the cure if one is known. RESOURCE_EXHAUSTED for a shortage, else
// UNAVAILABLE.
absl::Status SystemError(std::string_view what, int error);

// The same code and marks with another message.
absl::Status WithMessage(const absl::Status& status, std::string_view message);

// The same status with "`context`: " before its message.
absl::Status Prefixed(std::string_view context, const absl::Status& status);

// Whether a status payload with this key is one of the library's marks.
bool IsMark(std::string_view key);

// What a peer did against the protocol.
[[gnu::cold]] absl::Status ProtocolError(std::string_view what);

// Marks a status so that `MayHaveRun` is false.
absl::Status NotRun(absl::Status status);

// Takes that mark off.
absl::Status MightHaveRun(absl::Status status);

// Marks a status for `ConnectFailureOf`.
absl::Status WithCause(ConnectFailure cause, absl::Status status);

// An UNAVAILABLE status so marked.
absl::Status ConnectError(ConnectFailure cause, std::string_view message);

// How a client reports that the server turned it away for `reason`.
absl::Status Rejection(const absl::Status& reason);

// UNAVAILABLE, with the message and the cause of `status`: how a call reports a failed connection.
absl::Status AsUnavailable(const absl::Status& status);

// Makes an error of a code and a text that came from a peer, whatever they are.
absl::Status PeerError(int code, std::string_view text);

}  // namespace darpc::internal
