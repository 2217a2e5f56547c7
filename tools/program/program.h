// What all of darpc's programs do alike. CLI11 is slow to compile, so it is only declared here: a
// file that adds options of its own includes "CLI/CLI.hpp".
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "darpc/options.h"
#include "tools/program/log.h"    // IWYU pragma: export
#include "tools/program/serve.h"  // IWYU pragma: export

namespace CLI {
class App;
}

namespace darpc::program {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitWrongUsage = 2;

// A program's command line, log and exit status. `main` makes one before anything else:
//
//   Program program("name", "What it does.", "name --flag value");
//   AddListenOption(program.app(), address);
//   if (const std::optional<int> status = program.Parse(argc, argv)) return *status;
//   return program.Exit(Serve(address, {&service}, {}));
class Program {
 public:
  // `example` is one or more lines for the end of `--help`. Warnings and errors are logged.
  Program(const std::string& name, const std::string& summary, const std::string& example);
  ~Program();

  // Has `--help` and `--version`.
  CLI::App& app() { return *app_; }

  // Empty if the program should go on. Otherwise the status to exit with: help, the version or
  // what is wrong with the command line has been printed.
  std::optional<int> Parse(int argc, const char* const* argv);

  // Prints "NAME: MESSAGE" to stderr.
  void Report(const absl::Status& error) const;

  // Reports `status` if it is an error, and returns the status to exit with. INVALID_ARGUMENT, as
  // for a malformed address or option, is wrong usage. Output that was lost is a failure.
  int Exit(const absl::Status& status) const;

 private:
  StderrLog log_;
  std::unique_ptr<CLI::App> app_;
};

// Each adds one option, which `Parse` stores in the last argument. Its value is the default.

// --listen ADDRESS
void AddListenOption(CLI::App& app, std::string& address);

// --cores LIST, such as 0,2-3
void AddCoresOption(CLI::App& app, std::vector<int>& cores);

// --polling busy|blocking|adaptive
void AddPollingOption(CLI::App& app, Polling& mode);

}  // namespace darpc::program
