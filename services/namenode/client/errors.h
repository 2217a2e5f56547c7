#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "darpc/darpc.h"
#include "services/namenode/proto/namenode.pb.h"

namespace namenode::internal {

// "cannot VERB PATH: WHY", unless `why` starts so already. It keeps the code, and what
// `darpc::MayHaveRun` and `darpc::ConnectFailureOf` tell.
absl::Status FailedTo(std::string_view verb, std::string_view path, const absl::Status& why);

// The status's message, safe to show.
std::string TextOf(const absl::Status& status);

// The same for a call to a datanode. If nobody listens there, it says only that, since advice about
// transports would mislead.
std::string CauseAtDatanode(const absl::Status& status);

// "the datanode at ADDRESS".
std::string Mention(const Datanode& datanode);

// For a call whose reply says nothing.
template <typename Reply>
darpc::Task<> StatusOnly(darpc::Future<Reply> call) {
  const absl::StatusOr<Reply> reply = co_await call;
  co_return reply.status();
}

}  // namespace namenode::internal
