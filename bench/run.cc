#include "bench/run.h"

#include <algorithm>
#include <utility>

#include "bench/bulk.h"
#include "bench/channels.h"
#include "bench/child.h"
#include "bench/crowds.h"
#include "bench/echo_service.h"
#include "bench/one_time_key.h"
#include "src/program/address_scope.h"

namespace darpc::bench {
namespace {

constexpr int kRoomForTag = 16;

std::string PollingName(Polling mode) {
  if (mode == Polling::kAdaptive) return "adaptive";
  return mode == Polling::kBusy ? "busy" : "blocking";
}

// Raises the library's limits where the load needs more.
template <typename Options>
void RaiseLimits(const Load& load, Options& options) {
  options.max_message_size = std::max(options.max_message_size, load.size + kRoomForTag);
  options.queue_depth = std::max(options.queue_depth, load.depth);
}

absl::Status RunChosenLoad(const Settings& settings, const std::vector<Channel>& busy,
                           Report& report) {
  const Load load = {report.size, report.depth, settings.load.seconds};
  if (settings.bulk) return RunBulk(busy.front(), load, *settings.bulk, report);
  if (settings.pace) return RunPaced(busy.front(), load, *settings.pace, report);
  RunLoad(busy, load, report);
  return absl::OkStatus();
}

absl::Status RunCrowd(const Settings& settings, const std::string& address,
                      const ChannelOptions& options, const Channel& channel, Report& report) {
  const Load& load = settings.load;
  report.depth = load.depth;
  if (settings.crowd == Crowd::kOverload) {
    return WithWorkClients(address, options, settings.overload.clients, [&](WorkClients& clients) {
      RunOverload(clients, settings.overload, load, report);
    });
  }
  if (settings.crowd == Crowd::kFairness) {
    return WithWorkClients(address, options, kHeavyClients + 1,
                           [&](WorkClients& clients) { RunFairness(clients, load, report); });
  }
  if (settings.crowd == Crowd::kStorm)
    return RunStorm(address, options, settings.storm_connections, load.depth, report);
  RunThreads(channel, load, report);
  return absl::OkStatus();
}

ChannelOptions ChannelOptionsOf(const Settings& settings) {
  ChannelOptions options = settings.security;
  options.poll.mode = settings.polling;
  options.link = settings.link;
  RaiseLimits(settings.load, options);
  return options;
}

absl::StatusOr<ServerProcess> StartOwnServer(const Settings& settings, const Key& secret,
                                             const std::string& listen) {
  const absl::StatusOr<OneTimeKey> key = OneTimeKey::Make(secret);
  if (!key.ok()) return key.status();
  std::vector<std::string> arguments = {"darpc-bench",
                                        "server",
                                        "--quiet",
                                        "--listen=" + listen,
                                        "--key-file=" + key->path(),
                                        "--size=" + std::to_string(settings.load.size),
                                        "--depth=" + std::to_string(settings.load.depth),
                                        "--polling=" + PollingName(settings.polling)};
  if (const auto cpu = settings.core(1)) arguments.push_back("--cores=" + std::to_string(*cpu));
  if (settings.link.trust_peers) arguments.emplace_back("--trust-peers");
  if (settings.no_statistics) arguments.emplace_back("--no-statistics");
  absl::StatusOr<Child> server = Child::StartSelf(std::move(arguments));
  if (!server.ok()) return server.status();
  const std::optional<std::string> ready = server->ReadLine();
  if (!ready.has_value()) return absl::UnavailableError("the server did not start");
  return ServerProcess{*std::move(server), ready->substr(ready->rfind(' ') + 1)};
}

}  // namespace

absl::Status RunServer(const Settings& settings, program::ServerSettings server) {
  EchoService service;
  ServerOptions& options = server.options;
  RaiseLimits(settings.load, options);
  options.statistics = !settings.no_statistics;
  if (!options.statistics && !server.metrics.empty()) {
    return absl::InvalidArgumentError("--metrics has nothing to serve with --no-statistics");
  }
  options.max_unfinished_calls = std::max(options.max_unfinished_calls, options.queue_depth);
  return program::Serve(server, {&service});
}

absl::Status RunClient(const Settings& settings, const std::string& address, Report& report) {
  if (const std::optional<int> cpu = settings.core(0)) {
    if (absl::Status pinned = PinTo(*cpu); !pinned.ok()) return pinned;
  }
  const ChannelOptions options = ChannelOptionsOf(settings);
  const absl::StatusOr<std::vector<Channel>> idle = OpenChannels(address, options, settings.idle);
  if (!idle.ok()) return idle.status();
  const absl::StatusOr<std::vector<Channel>> busy =
      OpenChannels(address, options, settings.connections);
  if (!busy.ok()) return busy.status();
  const std::optional<ConnectionInfo> connection = busy->front().connection();
  if (!connection.has_value()) return absl::UnavailableError("the server has gone away");
  report.transport =
      connection->protocol == Protocol::kGrpc ? "grpc" : TransportName(connection->transport);
  report.size = settings.load.size;
  report.depth = std::min(settings.load.depth, connection->queue_depth);
  const absl::Status status = settings.crowd == Crowd::kNone
                                  ? RunChosenLoad(settings, *busy, report)
                                  : RunCrowd(settings, address, options, busy->front(), report);
  return status.ok() && report.errors == 0 ? CheckStillOpen(*idle) : status;
}

absl::Status RunAgainstOwnServer(Settings settings, Report& report) {
  if (settings.security.tls.has_value() ||
      program::SplitAddress(settings.listen).scheme == "grpc") {
    return absl::InvalidArgumentError(
        "for TLS or gRPC, start `darpc-bench server` and give --connect");
  }
  const absl::StatusOr<Key> key = RandomKey();
  if (!key.ok()) return key.status();
  settings.security.key = *key;
  const auto start = [&](const std::string& listen) {
    return StartOwnServer(settings, *key, listen);
  };
  if (settings.fleet.has_value()) {
    return RunFleet(*settings.fleet, start, settings.listen, ChannelOptionsOf(settings),
                    settings.load, settings.core(0), report);
  }
  const absl::StatusOr<ServerProcess> server = start(settings.listen);
  return server.ok() ? RunClient(settings, server->address, report) : server.status();
}

}  // namespace darpc::bench
