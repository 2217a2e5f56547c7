#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "darpc/darpc.h"

namespace namenode::internal {

// Returns "cannot VERB PATH: WHY", unless `why` already starts that way. It keeps the code, and the
// payloads that `darpc::MayHaveRun` and `darpc::ConnectFailureOf` read.
absl::Status FailedTo(std::string_view verb, std::string_view path, const absl::Status& why);

// Returns the status's message, with control characters escaped.
std::string TextOf(const absl::Status& status);

// Like `TextOf`, for a call to a datanode. If nobody listens there, it says only that, since
// darpc's advice about transports would mislead.
std::string CauseAtDatanode(const absl::Status& status);

// Drops a call's reply, and keeps its status.
template <typename Reply>
darpc::Task<> StatusOnly(darpc::Future<Reply> call) {
  const absl::StatusOr<Reply> reply = co_await call;
  co_return reply.status();
}

}  // namespace namenode::internal
