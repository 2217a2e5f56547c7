#include "src/server/check_options.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "src/base/errors.h"
#include "src/base/limits.h"
#include "src/base/option_check.h"
#include "src/base/shared_key.h"
#include "src/base/thread.h"
#include "src/protocol/grpc/headers.h"
#include "src/protocol/key_exchange.h"

namespace darpc::internal {

static_assert(kMaxCores == Core::kMaxCount);
namespace {

absl::Status CheckTokens(const ServerOptions& options) {
  if (options.tokens.empty()) return absl::OkStatus();
  if (!options.tls.has_value()) {
    return absl::InvalidArgumentError(
        "invalid option: tokens require tls, or anybody on the path could read them");
  }
  DARPC_RETURN_IF_ERROR(CheckKeys(options.tokens));
  for (const Key& token : options.tokens) {
    if (!IsHeaderText(token.secret)) {
      return absl::InvalidArgumentError(
          Cat("invalid option: the token ", token.name, " is not printable ASCII"));
    }
    if (std::ranges::count(options.keys, token.secret, &Key::secret) > 0) {
      return absl::InvalidArgumentError(Cat("invalid option: the token ", token.name,
                                            " is also a key, and a key must never travel"));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckCores(const std::vector<int>& cores) {
  const std::vector<int> allowed = AllowedCpus();
  for (const int cpu : cores) {
    if (!std::ranges::binary_search(allowed, cpu)) {
      return absl::InvalidArgumentError(Cat("invalid option: cores names CPU ", cpu,
                                            "; this process may use ",
                                            absl::StrJoin(allowed, ",")));
    }
    if (std::ranges::count(cores, cpu) > 1) {
      return absl::InvalidArgumentError(Cat("invalid option: cores names CPU ", cpu, " twice"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckOptions(const ServerOptions& options) {
  if (!options.cores.empty() && options.threads != 1) {
    return absl::InvalidArgumentError("invalid option: give cores or threads, not both");
  }
  DARPC_RETURN_IF_ERROR(CheckCores(options.cores));
  DARPC_RETURN_IF_ERROR(CheckKeys(options.keys));
  DARPC_RETURN_IF_ERROR(CheckTokens(options));
  if (!options.keys.empty()) DARPC_RETURN_IF_ERROR(KeyExchange::Prepare());
  return OptionCheck()
      .Range("threads", options.threads, 1, kMaxCores)
      .Range("queue_depth", options.queue_depth, 1, kMaxQueueDepth)
      .Range("max_unfinished_calls", options.max_unfinished_calls, 1, 1 << 20)
      .Range("max_connections", options.max_connections, 1, 1 << 20)
      .Range("max_message_size", options.max_message_size, 1, INT32_MAX)
      .Range("max_unfinished_bytes", options.max_unfinished_bytes, 1, INT64_MAX)
      .Range("max_streams", options.max_streams, 1, kMaxQueueDepth)
      .Range("max_unproven_connections", options.max_unproven_connections, 1, 65536)
      .Range("backlog", options.backlog, 1, 65535)
      .Interval("handshake_timeout", options.handshake_timeout)
      .Interval("probe_interval", options.probe_interval)
      .Interval("stall_warning", options.stall_warning)
      .Range("shutdown_grace", options.shutdown_grace, absl::ZeroDuration(),
             absl::InfiniteDuration())
      .Range("stuck_timeout", options.stuck_timeout, absl::Milliseconds(1),
             absl::InfiniteDuration())
      .Range("memory_budget", options.memory_budget.value_or(INT64_MAX), 1 << 20, INT64_MAX)
      .All(options.poll)
      .All(options.link)
      .status();
}

}  // namespace darpc::internal
