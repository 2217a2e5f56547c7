// These functions run interceptors, for both clients and servers.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "darpc/interceptor.h"
#include "src/base/log.h"

namespace darpc::internal {

using Finishers = std::vector<InterceptedCall::Finisher>;

// Returns the first error. An exception becomes an error too.
template <typename Call>
absl::Status RunInterceptors(const std::vector<std::function<absl::Status(Call&)>>& interceptors,
                             Call& call) {
  try {
    for (const auto& interceptor : interceptors) DARPC_RETURN_IF_ERROR(interceptor(call));
    return absl::OkStatus();
  } catch (...) {
    return ExceptionStatus(Cat(call.method(), ": an interceptor"));
  }
}

// Runs the finishers in reverse order, and leaves `finishers` empty.
inline void RunFinishers(Finishers& finishers, const absl::Status& status,
                         const InterceptedCall::Message* reply) {
  for (; !finishers.empty(); finishers.pop_back()) {
    RunGuarded("an interceptor's OnFinish",
               [&] { finishers.back()(status, status.ok() ? reply : nullptr); });
  }
}

}  // namespace darpc::internal
