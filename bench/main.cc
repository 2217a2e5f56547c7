// darpc-bench: latency, call rate and bandwidth through generated stubs.

#include <sched.h>

#include <algorithm>
#include <iostream>
#include <map>
#include <memory>

#include "CLI/CLI.hpp"
#include "bench/bulk.h"
#include "bench/child.h"
#include "bench/echo_service.h"
#include "bench/floor.h"
#include "bench/load.h"
#include "bench/one_time_key.h"
#include "tools/program/log.h"
#include "tools/program/program.h"

namespace darpc::bench {
namespace {

constexpr int kLargestSize = 1 << 30;
constexpr int kRoomForTag = 16;
constexpr int kDeepestQueue = 65536;

struct Settings {
  std::string listen = "shm://127.0.0.1:0";  // Of its own server.
  std::string connect;
  std::optional<Key> key;
  std::vector<int> cores;
  Polling polling = Polling::kAdaptive;
  Load load;
  std::optional<Access> bulk;
  bool json = false;
  bool no_statistics = false;

  std::optional<int> core(size_t index) const {
    return index < cores.size() ? std::optional(cores[index]) : std::nullopt;
  }
};

// Raises the library's limits where the load needs more.
template <typename Options>
void MakeRoom(const Load& load, Options& options) {
  options.max_message_size = std::max(options.max_message_size, load.size + kRoomForTag);
  options.queue_depth = std::max(options.queue_depth, load.depth);
}

absl::Status RunServer(const Settings& settings, program::ServerSettings server) {
  EchoService service;
  ServerOptions& options = server.options;
  MakeRoom(settings.load, options);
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
  ChannelOptions options;
  options.poll.mode = settings.polling;
  options.key = settings.key;
  MakeRoom(settings.load, options);
  // Copying so large a message can keep the server's core for seconds.
  if (options.max_message_size > ChannelOptions().max_message_size)
    options.liveness_timeout = absl::Minutes(1);
  const absl::StatusOr<Channel> channel = Channel::Connect(address, std::move(options));
  if (!channel.ok()) return channel.status();
  const std::optional<ConnectionInfo> connection = channel->connection();
  if (!connection.has_value()) return absl::UnavailableError("the server has gone away");
  report.transport = TransportName(connection->transport);
  report.size = settings.load.size;
  report.depth = std::min(settings.load.depth, connection->queue_depth);
  const Load load = {report.size, report.depth, settings.load.seconds};
  if (settings.bulk.has_value()) return RunBulk(*channel, load, *settings.bulk, report);
  RunLoad(*channel, load, report);
  return absl::OkStatus();
}

absl::Status RunAgainstOwnServer(Settings settings, const CLI::App& command, Report& report) {
  const absl::StatusOr<OneTimeKey> key = OneTimeKey::Make();
  if (!key.ok()) return key.status();
  settings.key = key->key();
  std::vector<std::string> arguments = {
      "darpc-bench",
      "server",
      "--quiet",
      "--listen=" + settings.listen,
      "--key-file=" + key->path(),
      "--size=" + std::to_string(settings.load.size),
      "--depth=" + std::to_string(settings.load.depth),
      "--polling=" + command.get_option("--polling")->as<std::string>()};
  if (const auto cpu = settings.core(1)) arguments.push_back("--cores=" + std::to_string(*cpu));
  if (settings.no_statistics) arguments.emplace_back("--no-statistics");
  const absl::StatusOr<Child> server = Child::StartSelf(std::move(arguments));
  if (!server.ok()) return server.status();
  const std::optional<std::string> ready = server->ReadLine();
  if (!ready.has_value()) return absl::UnavailableError("the server did not start");
  return RunClient(settings, ready->substr(ready->rfind(' ') + 1), report);
}

// One for each side, if the process has two.
std::vector<int> FirstTwoCpus() {
  cpu_set_t allowed = {};
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE && cpus.size() < 2; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  return cpus;
}

void AddSizeOption(CLI::App& command, int& size, const std::string& meaning) {
  program::AddSizeOption(command, "--size", size, meaning)->check(CLI::Range(0, kLargestSize));
}

void AddStatisticsFlag(CLI::App& command, bool& off, const std::string& server) {
  command.add_flag("--no-statistics", off,
                   "Keep no statistics in " + server + ", to see their cost");
}

void AddDepthOption(CLI::App& command, int& depth, const std::string& meaning) {
  command.add_option("--depth", depth, meaning)
      ->check(CLI::Range(1, kDeepestQueue))
      ->capture_default_str();
}

CLI::App& AddMeasurement(CLI::App& app, const std::string& name, const std::string& summary,
                         Settings& settings) {
  CLI::App& command = *app.add_subcommand(name, summary);
  command.add_option("--seconds", settings.load.seconds, "How long to measure, after a warm-up")
      ->check(CLI::Range(0.001, 86400.0))
      ->capture_default_str();
  command.add_flag("--json", settings.json, "Print one JSON object");
  program::AddCoresOption(command, settings.cores)
      ->description(
          "The client's CPU, then its own server's (default: the first two, if it has its own "
          "server)");
  return command;
}

CLI::App& AddClient(CLI::App& app, const std::string& name, const std::string& summary,
                    Settings& settings, Load& load) {
  CLI::App& command = AddMeasurement(app, name, summary, settings);
  CLI::Option* listen =
      command.add_option("--listen", settings.listen, "The address of its own server")
          ->type_name("ADDRESS")
          ->capture_default_str();
  command.add_option("--connect", settings.connect, "A running server (default: start one)")
      ->type_name("ADDRESS")
      ->excludes(listen);
  program::AddKeyOption(command, settings.key)
      ->description("The key of the running server; its own gets a random one");
  AddStatisticsFlag(command, settings.no_statistics, "its own server");
  AddSizeOption(command, load.size, "Bytes in each request and reply, or attachment");
  AddDepthOption(command, load.depth, "Calls in flight");
  program::AddPollingOption(command, settings.polling);
  return command;
}

int Main(int argc, const char* const* argv) {
  program::Program program(
      "darpc-bench", "Measures an echo through darpc's generated stubs.",
      "darpc-bench latency\n"
      "darpc-bench server --listen rdma://192.0.2.1:9061 --key-file bench.key\n"
      "darpc-bench throughput --connect rdma://192.0.2.1:9061 --key-file bench.key");
  CLI::App& app = program.app();
  app.require_subcommand(1);
  Settings settings;
  program::ServerSettings server_settings = {.listen = "127.0.0.1:9061"};

  CLI::App& server = *app.add_subcommand("server", "Serve the echo");
  program::AddServerOptions(server, server_settings);
  AddStatisticsFlag(server, settings.no_statistics, "the server");
  AddSizeOption(server, settings.load.size, "The largest echo of its clients, if over 64 MiB");
  bool quiet = false;
  server.add_flag("--quiet", quiet, "Log only warnings and errors");
  AddDepthOption(server, settings.load.depth, "The largest --depth of its clients, if over 256");

  std::map<std::string, Load> loads = {{"latency", {}},
                                       {"throughput", {.depth = 64}},
                                       {"bulk", {.size = 1 << 20, .depth = 2}},
                                       {"floor", {.size = 0}}};
  AddClient(app, "latency", "One call at a time", settings, loads["latency"]);
  AddClient(app, "throughput", "Many calls in flight", settings, loads["throughput"]);
  CLI::App& bulk = AddClient(app, "bulk", "Calls with an attachment", settings, loads["bulk"]);
  bool push = false;
  bulk.add_flag("--push", push, "The server writes it, and does not read it");
  CLI::App& floor = AddMeasurement(app, "floor", "Bare shared memory, to compare with", settings);
  AddSizeOption(floor, loads["floor"].size, "Bytes to copy through a ring; 0 for a ping-pong");

  if (const std::optional<int> status = program.Parse(argc, argv)) return *status;
  if (server.parsed()) {
    if (!quiet) program::SetLogThreshold(LogLevel::kInfo);
    return program.Exit(RunServer(settings, std::move(server_settings)));
  }

  const CLI::App& command = *app.get_subcommands().front();
  const Load& load = loads[command.get_name()];
  settings.load = {load.size, load.depth, settings.load.seconds};
  if (bulk.parsed()) settings.bulk = push ? Access::kWrite : Access::kRead;
  if (settings.connect.empty() && settings.cores.empty()) settings.cores = FirstTwoCpus();
  const auto report = std::make_unique<Report>();
  absl::Status status;
  if (floor.parsed()) {
    status = RunFloor(settings.load, settings.core(0), settings.core(1), *report);
  } else if (!settings.connect.empty()) {
    status = RunClient(settings, settings.connect, *report);
  } else {
    status = RunAgainstOwnServer(settings, command, *report);
  }
  if (!status.ok()) return program.Exit(status);
  std::cout << (settings.json ? ToJson(*report) : ToText(*report));
  return program.Exit(report->first_error);
}

}  // namespace
}  // namespace darpc::bench

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws only if an option is declared wrongly.
int main(int argc, char** argv) { return darpc::bench::Main(argc, argv); }
