// darpc-bench: the latency and call rate of an echo through generated stubs.

#include <sched.h>

#include <algorithm>
#include <iostream>
#include <memory>

#include "CLI/CLI.hpp"
#include "bench/child.h"
#include "bench/floor.h"
#include "bench/load.h"
#include "echo.darpc.h"
#include "tools/program/program.h"

namespace darpc::bench {
namespace {

constexpr int kLargestSlot = 65536;
constexpr int kRoomForHeaders = 64;
constexpr int kDeepestQueue = 65536;

class EchoService final : public EchoRpc::Service {
 public:
  absl::Status Echo(Context& /*context*/, const Payload& request, Payload& reply) override {
    reply.set_data(request.data());
    return absl::OkStatus();
  }
};

struct Settings {
  std::string listen;
  std::string connect;
  std::vector<int> cores;
  Polling polling = Polling::kAdaptive;
  Load load;
  bool json = false;

  std::optional<int> core(size_t index) const {
    return index < cores.size() ? std::optional(cores[index]) : std::nullopt;
  }
};

// The library's defaults, unless the load needs more.
template <typename Options>
Options OptionsFor(const Settings& settings) {
  Options options;
  options.poll.mode = settings.polling;
  options.link.slot_size = std::max(options.link.slot_size, settings.load.size + kRoomForHeaders);
  options.queue_depth = std::max(options.queue_depth, settings.load.depth);
  return options;
}

absl::Status RunServer(const Settings& settings) {
  EchoService service;
  auto options = OptionsFor<ServerOptions>(settings);
  options.cores = settings.cores;
  options.max_unfinished_calls = std::max(options.max_unfinished_calls, options.queue_depth);
  return program::Serve(settings.listen, {&service}, std::move(options));
}

absl::Status RunClient(const Settings& settings, const std::string& address, Report& report) {
  if (const std::optional<int> cpu = settings.core(0)) {
    if (absl::Status pinned = PinTo(*cpu); !pinned.ok()) return pinned;
  }
  const absl::StatusOr<Channel> channel =
      Channel::Connect(address, OptionsFor<ChannelOptions>(settings));
  if (!channel.ok()) return channel.status();
  const std::optional<ConnectionInfo> connection = channel->connection();
  if (!connection.has_value()) return absl::UnavailableError("the server has gone away");
  report.transport = TransportName(connection->transport);
  report.size = settings.load.size;
  report.depth = std::min(settings.load.depth, connection->queue_depth);
  RunLoad(*channel, {report.size, report.depth, settings.load.seconds}, report);
  return absl::OkStatus();
}

absl::Status RunAgainstOwnServer(const Settings& settings, const CLI::App& command,
                                 Report& report) {
  std::vector<std::string> arguments = {
      "darpc-bench",
      "server",
      "--listen=" + settings.listen,
      "--size=" + std::to_string(settings.load.size),
      "--depth=" + std::to_string(settings.load.depth),
      "--polling=" + command.get_option("--polling")->as<std::string>()};
  if (const auto cpu = settings.core(1)) arguments.push_back("--cores=" + std::to_string(*cpu));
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

void AddSizeOption(CLI::App& command, Settings& settings, const std::string& meaning) {
  command.add_option("--size", settings.load.size, meaning)
      ->check(CLI::Range(0, kLargestSlot - kRoomForHeaders))
      ->capture_default_str();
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
  program::AddCoresOption(command, settings.cores);
  command.get_option("--cores")->description(
      "The client's CPU, then its own server's (default: the first two, if it has its own server)");
  return command;
}

CLI::App& AddClient(CLI::App& app, const std::string& name, const std::string& summary,
                    Settings& settings, int& depth) {
  CLI::App& command = AddMeasurement(app, name, summary, settings);
  CLI::Option* listen =
      command.add_option("--listen", settings.listen, "The address of its own server")
          ->type_name("ADDRESS")
          ->default_str("shm://127.0.0.1:0");
  command.add_option("--connect", settings.connect, "A running server (default: start one)")
      ->type_name("ADDRESS")
      ->excludes(listen);
  AddSizeOption(command, settings, "Bytes in each request and reply");
  AddDepthOption(command, depth, "Calls in flight");
  program::AddPollingOption(command, settings.polling);
  return command;
}

int Main(int argc, const char* const* argv) {
  program::Program program("darpc-bench", "Measures an echo through darpc's generated stubs.",
                           "darpc-bench latency\n"
                           "darpc-bench server --listen rdma://192.0.2.1:9061\n"
                           "darpc-bench throughput --connect rdma://192.0.2.1:9061 --depth 64");
  CLI::App& app = program.app();
  app.require_subcommand(1);
  Settings settings;
  settings.listen = "127.0.0.1:9061";

  CLI::App& server = *app.add_subcommand("server", "Serve the echo");
  program::AddListenOption(server, settings.listen);
  program::AddCoresOption(server, settings.cores);
  program::AddPollingOption(server, settings.polling);
  AddSizeOption(server, settings, "The largest --size of its clients, if over 4032");
  AddDepthOption(server, settings.load.depth, "The largest --depth of its clients, if over 256");

  int latency_depth = 1;
  int throughput_depth = 64;
  CLI::App& latency = AddClient(app, "latency", "One call at a time", settings, latency_depth);
  AddClient(app, "throughput", "Many calls in flight", settings, throughput_depth);
  CLI::App& floor = AddMeasurement(app, "floor", "A bare shared-memory ping-pong", settings);

  if (const std::optional<int> status = program.Parse(argc, argv)) return *status;
  if (server.parsed()) return program.Exit(RunServer(settings));

  settings.load.depth = latency.parsed() ? latency_depth : throughput_depth;
  if (settings.connect.empty() && settings.cores.empty()) settings.cores = FirstTwoCpus();
  const auto report = std::make_unique<Report>();
  absl::Status status;
  if (floor.parsed()) {
    status = RunFloor(settings.load, settings.core(0), settings.core(1), *report);
  } else if (!settings.connect.empty()) {
    status = RunClient(settings, settings.connect, *report);
  } else {
    const CLI::App& command = *app.get_subcommands().front();
    if (command.count("--listen") == 0) settings.listen = "shm://127.0.0.1:0";
    status = RunAgainstOwnServer(settings, command, *report);
  }
  if (!status.ok()) return program.Exit(status);
  std::cout << (settings.json ? ToJson(*report) : ToText(*report));
  return program.Exit(report->first_error);
}

}  // namespace
}  // namespace darpc::bench

int main(int argc, char** argv) { return darpc::bench::Main(argc, argv); }
