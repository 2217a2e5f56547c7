// The start-up and exit code that all of darpc's programs share. CLI11 is slow to compile, so it is
// only declared here: a file that adds options of its own includes "CLI/CLI.hpp".
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "darpc/channel.h"
#include "darpc/options.h"
#include "src/program/log.h"    // IWYU pragma: export
#include "src/program/serve.h"  // IWYU pragma: export
#include "src/program/settings.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace darpc::program {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitWrongUsage = 2;

// A program's command line, standard streams, log and exit status. `main` makes a Program before it
// opens anything:
//
//   Program program("name", "What it does.", "name --flag value");
//   ServerSettings settings = {.listen = "127.0.0.1:9060"};
//   AddServerOptions(program.app(), settings);
//   if (const std::optional<int> status = program.Parse(argc, argv)) return *status;
//   return program.Exit(Serve(settings, {&service}));
class Program {
 public:
  // `example` is one or more lines for the end of `--help`. Warnings and errors are logged.
  Program(const std::string& name, const std::string& summary, const std::string& example);
  ~Program();

  // The app already has `--help`, `--version` and `--config`. `Parse` takes any other long option
  // that the command line leaves out from DARPC_<NAME> or the config file, for subcommands too,
  // except for their switches.
  CLI::App& app() { return *app_; }

  // Returns nullopt if the program should go on. Otherwise it has printed the help, the version or
  // a usage error, and returns the exit status.
  std::optional<int> Parse(int argc, const char* const* argv);

  // Prints "NAME: MESSAGE" to stderr. A refused key is called UNAUTHENTICATED, for scripts.
  void Report(const absl::Status& error) const;

  // Reports `status` if it is an error, and returns the status to exit with. INVALID_ARGUMENT, as
  // for a malformed address or option, is wrong usage. Output that was lost is a failure.
  int Exit(const absl::Status& status) const;

 private:
  StderrLog log_;
  std::vector<Setting> settings_;
  std::vector<std::pair<std::string, std::string>> redactions_;  // For errors that quote arguments.
  std::unique_ptr<CLI::App> app_;
};

// Each function below adds options to `app`. `Parse` stores their values through the reference
// argument, whose initial value is the default.

// --listen, --transports, --cores, --polling, --key-file, --allow-anonymous, --token-file, the
// --tls- options of a server, --no-grpc, --health-listen, --traffic-class, --trust-peers,
// --reserved-huge-pages and --metrics
void AddServerOptions(CLI::App& app, ServerSettings& settings);

// --key-file, --token-file, --transports, --tls and the --tls- options of a client
void AddSecurityOptions(CLI::App& app, ChannelOptions& channel);

// --tls-ca and --tls-server-name, for a server that is a client too
void AddServerVerificationOptions(CLI::App& app, std::optional<ClientTls>& tls);

// --traffic-class N
CLI::Option* AddTrafficClassOption(CLI::App& app, std::optional<int>& traffic_class);

// --traffic-class and --trust-peers
void AddRdmaOptions(CLI::App& app, LinkOptions& link);

// --cores LIST, such as 0,2-3
CLI::Option* AddCoresOption(CLI::App& app, std::vector<int>& cores);

// --polling busy|blocking|adaptive
CLI::Option* AddPollingOption(CLI::App& app, Polling& mode);

// `name` SIZE, such as 4096, 4g or 4GiB. A check that is added to it sees the number of bytes.
CLI::Option* AddSizeOption(CLI::App& app, const std::string& name, uint64_t& bytes,
                           const std::string& description);
CLI::Option* AddSizeOption(CLI::App& app, const std::string& name, int& bytes,
                           const std::string& description);

// `name` DURATION, such as 250ms, 1.5s or inf. A bare number is seconds.
CLI::Option* AddDurationOption(CLI::App& app, const std::string& name, absl::Duration& duration,
                               const std::string& description);

}  // namespace darpc::program
