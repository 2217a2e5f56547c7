// darpc-bench: latency, call rate and bandwidth through generated stubs.

#include <sched.h>
#include <sys/resource.h>
#include <cmath>
#include <cstdlib>

#include <iostream>
#include <map>
#include <memory>

#include "CLI/CLI.hpp"
#include "bench/floor/floor.h"
#include "bench/loops.h"
#include "bench/run.h"
#include "src/program/log.h"
#include "src/program/program.h"

namespace darpc::bench {
namespace {

constexpr int kLargestSize = 1 << 30;
constexpr int kDeepestQueue = 65536;
// A default server accepts this many busy and this many idle connections.
constexpr int kMostConnections = 8192;

// Returns a CPU for each side, if the process may use two.
std::vector<int> FirstTwoCpus() {
  cpu_set_t allowed = {};
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE && cpus.size() < 2; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  return cpus;
}

// A thousand connections need more than the usual soft limit.
void AllowAllDescriptors() {
  rlimit limit = {};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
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
      ->check([](const std::string& text) {  // NaN would pass the range check.
        return std::isnan(std::strtod(text.c_str(), nullptr)) ? "it is not a number" : "";
      })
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
  AddStatisticsFlag(command, settings.no_statistics, "its own server");
  command.add_option("--connect", settings.connect, "A running server (default: start one)")
      ->type_name("ADDRESS")
      ->excludes(listen)
      ->excludes("--no-statistics");
  program::AddSecurityOptions(command, settings.security);
  program::AddRdmaOptions(command, settings.link);
  AddSizeOption(command, load.size, "Bytes in each request and reply, or attachment");
  AddDepthOption(command, load.depth, "Calls in flight");
  command
      .add_option("--idle", settings.idle, "Other connections, which make one call and fall quiet")
      ->check(CLI::Range(0, kMostConnections));
  program::AddPollingOption(command, settings.polling);
  return command;
}

void AddPaceOptions(CLI::App& command, Pace& pace) {
  command.add_option("--rate", pace.calls_per_s, "Calls a second")
      ->check(CLI::Range(1, 1'000'000'000))
      ->capture_default_str();
  program::AddSizeOption(command, "--beside", pace.attachment_size,
                         "Keep attachments of this size moving on the same connection")
      ->check(CLI::Range(0, kLargestSize));
}

// Returns the commands, each with the crowd that it stands for.
std::map<const CLI::App*, Crowd> AddCrowds(CLI::App& app, Settings& settings,
                                           std::map<std::string, Load>& loads) {
  const auto add = [&](const std::string& name, const std::string& summary,
                       int depth) -> CLI::App& {
    return AddClient(app, name, summary, settings, loads[name] = {.depth = depth});
  };
  const auto add_number = [](CLI::App& command, const std::string& name, int& value, int most,
                             const std::string& meaning) {
    command.add_option(name, value, meaning)->check(CLI::Range(1, most))->capture_default_str();
  };
  CLI::App& overload = add("overload", "More slow calls than the server can do", 256);
  add_number(overload, "--clients", settings.overload.clients, kMostConnections,
             "Connections that share the load");
  add_number(overload, "--work-us", settings.overload.work_us, 50'000,
             "Microseconds that each handler takes");
  overload
      .add_option("--percent", settings.overload.percent,
                  "The load, in percent of the capacity; 0 measures the capacity")
      ->check(CLI::Range(0, 10'000))
      ->capture_default_str();
  CLI::App& storm = add("storm", "New connections, --depth of them at a time", 10'000);
  add_number(storm, "--connections", settings.storm_connections, 2 * kMostConnections - 1,
             "Connections in all");
  return {{&overload, Crowd::kOverload},
          {&add("fairness", "A light client beside 40 heavy clients", 256), Crowd::kFairness},
          {&add("threads", "--depth blocking threads on one channel", 64), Crowd::kThreads},
          {&storm, Crowd::kStorm}};
}

void AddFleetOptions(CLI::App& command, Settings& settings) {
  using enum FleetScenario;
  const std::map<std::string, FleetScenario> scenarios = {
      {"plain", kPlain},   {"keyed", kKeyed}, {"restart", kRestart},
      {"freeze", kFreeze}, {"stall", kStall}, {"hedge", kHedge}};
  command
      .add_option_function<std::string>(
          "SCENARIO",
          [&settings, scenarios](const std::string& name) { settings.fleet = scenarios.at(name); },
          "What the client and the servers do")
      ->check(CLI::IsMember(scenarios))
      ->required()
      ->excludes("--connect")
      ->excludes("--idle");
}

void AddFloorOptions(CLI::App& command, Floor& floor, Load& load) {
  const std::map<std::string, Floor::Kind> kinds = {
      {"ping-pong", Floor::Kind::kPingPong}, {"protobuf", Floor::Kind::kProtobuf},
      {"two-copy", Floor::Kind::kTwoCopy},   {"sockets", Floor::Kind::kSockets},
      {"copy", Floor::Kind::kCopy},          {"fdatasync", Floor::Kind::kFdatasync}};
  command
      .add_option_function<std::string>(
          "KIND", [&floor, kinds](const std::string& name) { floor.kind = kinds.at(name); },
          "What to measure (default: ping-pong)")
      ->check(CLI::IsMember(kinds));
  AddSizeOption(command, load.size, "Bytes in each message, copy or write");
  AddDepthOption(command, load.depth, "Messages in flight, for protobuf");
  command.add_option("--peer", floor.peer, "A running floor-server, for sockets")
      ->type_name("IPV4:PORT");
  command.add_option("--directory", floor.directory, "Where fdatasync writes")
      ->type_name("DIR")
      ->capture_default_str();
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
                                       {"paced", {.depth = 256}},
                                       {"loops", {.depth = 64}},
                                       {"fleet", {.depth = 192}},
                                       {"floor", {}}};
  AddClient(app, "latency", "One call at a time", settings, loads["latency"]);
  AddClient(app, "throughput", "Many calls in flight", settings, loads["throughput"])
      .add_option("--connections", settings.connections, "Busy connections, each at that depth")
      ->check(CLI::Range(1, kMostConnections));
  CLI::App& bulk = AddClient(app, "bulk", "Calls with an attachment", settings, loads["bulk"]);
  bool push = false;
  bulk.add_flag("--push", push, "The server writes it, and does not read it");
  CLI::App& paced = AddClient(app, "paced", "Calls at a fixed rate", settings, loads["paced"]);
  Pace pace;
  AddPaceOptions(paced, pace);
  std::map<const CLI::App*, Crowd> crowds = AddCrowds(app, settings, loads);
  AddFleetOptions(AddClient(app, "fleet", "One channel to three servers", settings, loads["fleet"]),
                  settings);
  CLI::App& loops = AddMeasurement(app, "loops", "Each of --cores calls itself", settings);
  CLI::App& floor = AddMeasurement(app, "floor", "Work without darpc, to compare with", settings);
  Floor floor_settings;
  AddFloorOptions(floor, floor_settings, loads["floor"]);
  CLI::App& floor_server = *app.add_subcommand("floor-server", "Serve the floor of sockets");
  std::string floor_address = "127.0.0.1:0";
  floor_server.add_option("--bind", floor_address, "Where to echo bytes, for anybody")
      ->type_name("IPV4:PORT")
      ->capture_default_str();

  if (const std::optional<int> status = program.Parse(argc, argv)) return *status;
  AllowAllDescriptors();
  if (floor_server.parsed()) return program.Exit(ServeSockets(floor_address));
  if (server.parsed()) {
    if (!quiet) program::SetLogThreshold(LogLevel::kInfo);
    return program.Exit(RunServer(settings, std::move(server_settings)));
  }

  const CLI::App& command = *app.get_subcommands().front();
  const Load& load = loads[command.get_name()];
  settings.load = {load.size, load.depth, settings.load.seconds};
  if (bulk.parsed()) settings.bulk = push ? Access::kWrite : Access::kRead;
  if (paced.parsed()) settings.pace = pace;
  settings.crowd = crowds[&command];
  if (settings.connect.empty() && settings.cores.empty()) settings.cores = FirstTwoCpus();
  const auto report = std::make_unique<Report>();
  absl::Status status;
  if (floor.parsed()) {
    status = RunFloor(floor_settings, settings.load, {settings.core(0), settings.core(1)}, *report);
  } else if (loops.parsed()) {
    status = RunLoops(settings.cores, settings.load, *report);
  } else if (!settings.connect.empty()) {
    status = RunClient(settings, settings.connect, *report);
  } else {
    status = RunAgainstOwnServer(settings, *report);
  }
  if (!status.ok()) return program.Exit(status);
  std::cout << (settings.json ? ToJson(*report) : ToText(*report));
  return program.Exit(report->first_error);
}

}  // namespace
}  // namespace darpc::bench

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws only if an option is declared wrongly.
int main(int argc, char** argv) { return darpc::bench::Main(argc, argv); }
