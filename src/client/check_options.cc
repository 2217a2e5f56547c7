#include "src/client/check_options.h"

#include <algorithm>

#include "src/base/errors.h"
#include "src/base/limits.h"
#include "src/base/option_check.h"
#include "src/base/shared_key.h"
#include "src/protocol/grpc/headers.h"
#include "src/protocol/key_exchange.h"

namespace darpc::internal {

absl::Status CheckCredentials(const ChannelOptions& options, std::span<const Address> addresses) {
  const bool has_grpc = std::ranges::count(addresses, Protocol::kGrpc, &Address::protocol) > 0;
  const bool verifies = options.tls.has_value() && options.tls->verify_server;
  const auto invalid = [](std::string_view why) {
    return absl::InvalidArgumentError(Cat("invalid option: ", why));
  };
  if (has_grpc && options.key.has_value() && !verifies) {
    return invalid("gRPC cannot prove a key; use TLS, with a certificate or a token");
  }
  if (options.token.empty()) return absl::OkStatus();
  if (!verifies) return invalid("a token is sent only under TLS, to a server that is verified");
  if (!has_grpc) return invalid("a token is only for grpc:// addresses");
  if (options.key.has_value() && options.key->secret == options.token) {
    return invalid("the token is also the key, and a key must never travel");
  }
  if (options.token.size() > Metadata::kMaxBytes || !IsHeaderText(options.token)) {
    return invalid(
        Cat("a token must be printable ASCII, of at most ", Metadata::kMaxBytes, " bytes"));
  }
  return absl::OkStatus();
}

absl::Status CheckOptions(const ChannelOptions& options) {
  if (options.poller != nullptr && options.mode != ClientMode::kShared &&
      options.mode != ClientMode::kPassive) {
    return absl::InvalidArgumentError(
        "invalid option: poller is for passive channels, but mode names another kind");
  }
  if (options.key.has_value()) {
    DARPC_RETURN_IF_ERROR(CheckKeys({&*options.key, 1}));
    DARPC_RETURN_IF_ERROR(KeyExchange::Prepare());
  }
  if (options.default_timeout <= absl::ZeroDuration()) {
    return absl::InvalidArgumentError("invalid option: default_timeout must be positive");
  }
  if (std::ranges::count(options.local_addresses, "") > 0) {
    return absl::InvalidArgumentError("invalid option: local_addresses has an empty entry");
  }
  constexpr int kMostConnectionsPerServer = 64;
  const RetryPolicy& retry = options.retry;
  return OptionCheck()
      .Range("greeting.size()", std::ssize(options.greeting), 0, kMaxGreetingSize)
      .Interval("connect_timeout", options.connect_timeout)
      .Range("queue_depth", options.queue_depth, 1, kMaxQueueDepth)
      .Range("max_queued_calls", options.max_queued_calls, 1, 1 << 20)
      .Range("liveness_timeout", options.liveness_timeout, absl::Milliseconds(10), absl::Hours(1))
      .Range("max_message_size", options.max_message_size, 1, INT32_MAX)
      .Interval("min_backoff", options.min_backoff)
      .Range("max_backoff", options.max_backoff, options.min_backoff, absl::Hours(1))
      .Range("balancing", static_cast<int>(options.balancing), 0,
             static_cast<int>(Balancing::kLeastLoaded))
      .Interval("resolve_interval", options.resolve_interval)
      .Range("connections_per_server", options.connections_per_server, 1, kMostConnectionsPerServer)
      .Range("local_addresses.size()", std::ssize(options.local_addresses), 0,
             kMostConnectionsPerServer)
      .Range("retry.max_retries", retry.max_retries, 0, 100)
      .Range("retry.hedge_after", retry.hedge_after.value_or(absl::Hours(1)), absl::Microseconds(1),
             absl::Hours(1))
      .Interval("retry.min_backoff", retry.min_backoff)
      .Range("retry.max_backoff", retry.max_backoff, retry.min_backoff, absl::Hours(1))
      .Range("retry.budget", retry.budget, 0, 1'000'000)
      .Range("retry.successes_per_token", retry.successes_per_token, 1, 1000)
      .Range("server_core", options.server_core.value_or(0), 0, kMaxCores - 1)
      .Range("mode", static_cast<int>(options.mode), 0, static_cast<int>(ClientMode::kPerCore))
      .All(options.poll)
      .All(options.link)
      .status();
}

}  // namespace darpc::internal
