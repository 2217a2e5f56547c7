// Builds the statuses that the library returns. A mark is a payload that the library attaches.
#pragma once

#include <new>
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

// Returns text such as "Cannot allocate memory (ENOMEM)". Some providers negate `error`.
std::string ErrnoText(int error);

// Returns "`what`: `ErrnoText`", with the cure if one is known. The code is RESOURCE_EXHAUSTED for
// a shortage, and otherwise UNAVAILABLE.
absl::Status SystemError(std::string_view what, int error);

// Returns `status` with another message, but the same code and marks.
absl::Status WithMessage(const absl::Status& status, std::string_view message);

// Returns `status` with "`context`: " before its message.
absl::Status Prefixed(std::string_view context, const absl::Status& status);

// Tells whether a status payload with this key is one of the library's marks.
bool IsMark(std::string_view key);

// Reports that the peer broke the protocol.
[[gnu::cold]] absl::Status ProtocolError(std::string_view what);

// Reports that an allocation has failed in `who`.
[[gnu::cold]] absl::Status OutOfMemory(std::string_view who);

// Returns what `code` returns, or `OutOfMemory(who)` if an allocation in it fails.
template <typename Code>
absl::Status CatchOutOfMemory(std::string_view who, Code&& code) {
  try {
    return code();
  } catch (const std::bad_alloc&) {
    return OutOfMemory(who);
  }
}

// Marks a status so that `MayHaveRun` is false.
absl::Status NotRun(absl::Status status);

// Removes the mark that `NotRun` sets.
absl::Status MightHaveRun(absl::Status status);

// Marks a status for `ConnectFailureOf`.
absl::Status WithCause(ConnectFailure cause, absl::Status status);

// Returns an UNAVAILABLE status that is marked with `cause`.
absl::Status ConnectError(ConnectFailure cause, std::string_view message);

// Returns the status with which a client reports that the server refused it for `reason`.
absl::Status Rejection(const absl::Status& reason);

// Returns a call's status for a failed connection: UNAVAILABLE, with the same message and cause.
absl::Status AsUnavailable(const absl::Status& status);

// Makes an error from a peer's code and text. A code that is no valid error becomes UNKNOWN.
absl::Status PeerError(int code, std::string_view text);

}  // namespace darpc::internal
