// darpc: looks into servers, calls them, and checks this host.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "src/program/printable.h"
#include "src/program/program.h"
#include "src/program/protobuf_log.h"
#include "src/program/units.h"
#include "tools/darpc/browse.h"
#include "tools/darpc/call.h"
#include "tools/darpc/doctor/doctor.h"
#include "tools/darpc/health.h"
#include "tools/darpc/load.h"
#include "tools/darpc/stats.h"

namespace darpc::command {
namespace {

void AddMetadata(const std::vector<std::string>& entries, Metadata& metadata) {
  for (const std::string_view entry : entries) {
    const size_t equals = entry.find('=');
    if (equals == 0 || equals == std::string_view::npos) {
      throw CLI::ValidationError("--metadata", program::Quoted(entry) + " is not KEY=VALUE");
    }
    metadata.Add(entry.substr(0, equals), entry.substr(equals + 1));
  }
  if (metadata.byte_size() > Metadata::kMaxBytes) {
    throw CLI::ValidationError(
        "--metadata", absl::StrCat("a call takes ", Metadata::kMaxBytes, " bytes at most"));
  }
}

// CLI11 would read 010 as octal.
template <typename Integer>
void AddCountOption(CLI::App& app, const char* name, std::optional<Integer>& count,
                    const char* description) {
  const auto store = [name, &count](const std::string& text) {
    if (!absl::SimpleAtoi(text, &count.emplace())) {
      throw CLI::ValidationError(name,
                                 program::Quoted(text) + " is not a whole number, or is too large");
    }
  };
  app.add_option_function<std::string>(name, store, description)->type_name("N");
}

void AddSecondsOption(CLI::App& app, const char* name, std::optional<double>& seconds,
                      const char* description) {
  const auto store = [name, &seconds](const std::string& text) {
    const absl::StatusOr<absl::Duration> duration = program::ParseDuration(text);
    if (!duration.ok()) throw CLI::ValidationError(name, std::string(duration.status().message()));
    seconds = absl::ToDoubleSeconds(*duration);
  };
  app.add_option_function<std::string>(name, store, description)->type_name("DURATION");
}

// The commands and their arguments.
class CommandLine {
 public:
  explicit CommandLine(CLI::App& app) : app_(app) {
    app.require_subcommand(1);
    app.fallthrough();  // The common options may follow the command.
    DeclareCommonOptions();
    DeclareDoctor();
    DeclareList();
    DeclareDescribe();
    DeclareCall();
    DeclareLoad();
    DeclareStats();
    DeclareHealth();
  }

  // Call this after parsing.
  absl::Status Run() {
    if (app_.count("--timeout") > 0) {
      if (timeout_ <= absl::ZeroDuration()) {
        return absl::InvalidArgumentError("--timeout must be above zero; for no limit, give inf");
      }
      target_.timeout = timeout_;
    }
    return actions_.at(app_.get_subcommands().front())();
  }

 private:
  void DeclareCommonOptions() {
    program::AddSecurityOptions(app_, target_.channel);
    program::AddTrafficClassOption(app_, target_.channel.link.traffic_class);
    program::AddDurationOption(app_, "--timeout", timeout_,
                               "Bounds the connect and each call, such as 500ms. Without it, the "
                               "call of `darpc call` has no limit");
    app_.add_option_function<std::vector<std::string>>(
            "--metadata",
            [this](const std::vector<std::string>& all) { AddMetadata(all, target_.metadata); },
            "Goes with each call; may be repeated")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
  }

  CLI::App& AddCommand(const char* name, const char* summary, const char* example,
                       std::function<absl::Status()> action) {
    CLI::App& command = *app_.add_subcommand(name, summary);
    command.footer(
        absl::StrCat("For --key-file, --tls, --timeout, --metadata and the like, see darpc "
                     "--help.\n\nExample:\n  ",
                     example));
    command
        .add_option(
            "ADDRESS", target_.address,
            "HOST:PORT for the fastest transport; or put rdma://, shm://, tcp:// or grpc:// first")
        ->type_name("")
        ->required();
    actions_[&command] = std::move(action);
    return command;
  }

  void AddInvocation(CLI::App& command) {
    command.add_option("METHOD", invocation_.method, "package.Service/Method")
        ->type_name("")
        ->required();
    command
        .add_option_function<std::string>(
            "JSON", [this](const std::string& json) { invocation_.json = json; },
            "The request, or @FILE, or - for stdin. For a stream, objects one after another or in "
            "an array. The default is {}, unless stdin is a pipe or a file")
        ->type_name("");
    command
        .add_option("--attach", invocation_.attachments.attach,
                    "A file for the handler to read, as an attachment; may be repeated")
        ->type_name("FILE")
        ->allow_extra_args(false);
    command
        .add_option("--receive", invocation_.attachments.receive,
                    "An attachment for the handler to write, after those of --attach. It is saved "
                    "in the new file FILE; may be repeated")
        ->type_name("SIZE[:FILE]")
        ->allow_extra_args(false);
  }

  void DeclareDoctor() {
    const auto run = [this] {
      doctor::Settings settings = {
          .address = target_.address, .channel = target_.channel, .metadata = target_.metadata};
      settings.timeout = target_.timeout.value_or(settings.timeout);
      return doctor::Run(settings);
    };
    AddCommand("doctor", "Check this host, and the way to a server; name the cure for each fault",
               "darpc doctor\n  darpc doctor 192.0.2.1:9060", run)
        .get_option("ADDRESS")
        ->required(false);
  }

  void DeclareList() {
    AddCommand("list", "List a server's services, or the methods of one",
               "darpc list 127.0.0.1:9060 hello.Greeter", [this] { return List(target_, name_); })
        .add_option("SERVICE", name_, "package.Service")
        ->type_name("");
  }

  void DeclareDescribe() {
    AddCommand("describe", "Print a service, method, message or enum as .proto text",
               "darpc describe 127.0.0.1:9060 hello.Greeter/Greet",
               [this] { return Describe(target_, name_); })
        .add_option("NAME", name_, "Its full name")
        ->type_name("")
        ->required();
  }

  void DeclareCall() {
    AddInvocation(AddCommand("call", "Call a method with JSON, and print its replies",
                             R"(darpc call 127.0.0.1:9060 hello.Greeter/Greet '{"name": "Ada"}')",
                             [this] { return Call(target_, invocation_); }));
  }

  void DeclareLoad() {
    CLI::App& load = AddCommand(
        "load", "Repeat a call at a fixed depth or rate, and report its latency",
        "darpc load 127.0.0.1:9060 hello.Greeter/Greet @request.json --rate 5000 --seconds 30",
        [this] { return Load(target_, invocation_, load_); });
    AddInvocation(load);
    AddCountOption(load, "--depth", load_.depth,
                   "Calls in flight: 1 by default, or at most 1024 with --rate");
    load.add_option("--rate", load_.rate, "Calls a second; latency counts from the planned start")
        ->type_name("N");
    AddSecondsOption(load, "--seconds", load_.seconds,
                     "Start no call after this long, such as 30 or 200ms: 10 without --calls");
    AddCountOption(load, "--calls", load_.calls, "Start no more than this many");
    load.add_flag("--json", load_.json, "Print the report as one line of JSON");
  }

  void DeclareStats() {
    CLI::App& stats =
        AddCommand("stats", "Show a server's calls, latency, cores and connections",
                   "darpc stats 127.0.0.1:9060 --watch", [this] { return Stats(target_, stats_); });
    stats.add_flag("--watch", stats_.watch, "Show the rates of each interval, until interrupted");
    program::AddDurationOption(stats, "--interval", stats_.interval, "Of --watch");
    stats.add_flag("--json", stats_.json, "Print darpc.v1.ServerStatistics as JSON");
  }

  void DeclareHealth() {
    AddCommand("health", "Ask whether a server is serving; exit with 1 if not",
               "darpc health 127.0.0.1:9060 --timeout 1s",
               [this] { return Health(target_, name_); })
        .add_option("SERVICE", name_, "package.Service; the whole server if none")
        ->type_name("");
  }

  CLI::App& app_;
  std::map<const CLI::App*, std::function<absl::Status()>> actions_;

  Target target_;
  absl::Duration timeout_ = kDefaultTimeout;
  std::string name_;
  Invocation invocation_;
  LoadSettings load_;
  StatsSettings stats_;
};

int Main(int argc, char** argv) {
  program::SilenceProtobufLog();  // The commands report the same errors themselves.
  program::Program self("darpc",
                        "Looks into darpc and gRPC servers and calls them, with no .proto at hand.",
                        "darpc doctor\n"
                        "darpc list 127.0.0.1:9060\n"
                        R"(darpc call 127.0.0.1:9060 hello.Greeter/Greet '{"name": "Ada"}')");
  CommandLine command_line(self.app());
  if (const std::optional<int> status = self.Parse(argc, argv)) return *status;
  return self.Exit(command_line.Run());
}

}  // namespace
}  // namespace darpc::command

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws only for a mistake in CommandLine.
int main(int argc, char** argv) { return darpc::command::Main(argc, argv); }
