#include "tools/program/program.h"

#include <array>
#include <cstdio>
#include <string_view>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "darpc/version.h"
#include "tools/program/cores.h"
#include "tools/program/printable.h"

namespace darpc::program {
namespace {

constexpr std::array<std::pair<std::string_view, Polling>, 3> kPollingModes = {{
    {"busy", Polling::kBusy},
    {"blocking", Polling::kBlocking},
    {"adaptive", Polling::kAdaptive},
}};

Polling ParsePolling(const std::string& text) {
  for (const auto& [name, mode] : kPollingModes) {
    if (name == text) return mode;
  }
  throw CLI::ValidationError("--polling", Quoted(text) + " is not busy, blocking or adaptive");
}

// CLI11 tells of a missing subcommand or option first, though a stray word is the likelier cause.
std::string Explain(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<std::string> stray = app.remaining(/*recurse=*/true);
  if (dynamic_cast<const CLI::RequiredError*>(&error) != nullptr && !stray.empty() &&
      stray.front() != "--") {
    return "unknown command or option " + Quoted(stray.front());
  }
  return error.what();
}

}  // namespace

Program::Program(const std::string& name, const std::string& summary, const std::string& example)
    : log_(name, LogLevel::kWarning), app_(std::make_unique<CLI::App>(summary, name)) {
  app_->set_version_flag("--version", absl::StrCat(name, " ", std::string(Version())));
  app_->footer("Example:\n  " + absl::StrReplaceAll(example, {{"\n", "\n  "}}));
}

Program::~Program() = default;

std::optional<int> Program::Parse(int argc, const char* const* argv) {
  try {
    app_->parse(argc, argv);
    return std::nullopt;
  } catch (const CLI::Success& request) {
    app_->exit(request);
    return Exit(absl::OkStatus());
  } catch (const CLI::ParseError& error) {
    return Exit(absl::InvalidArgumentError(
        absl::StrCat(Explain(*app_, error), "; see ", app_->get_name(), " --help")));
  }
}

void Program::Report(const absl::Status& error) const {
  std::fflush(stdout);  // Keeps results and errors in order where they share a file.
  std::fprintf(stderr, "%s: %s\n", app_->get_name().c_str(),
               Printable(std::string(error.message())).c_str());
}

int Program::Exit(const absl::Status& status) const {
  if (!status.ok()) {
    Report(status);
    return absl::IsInvalidArgument(status) ? kExitWrongUsage : kExitFailed;
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    Report(absl::DataLossError("cannot write to stdout: it is closed, or its disk is full"));
    return kExitFailed;
  }
  return kExitDone;
}

void AddListenOption(CLI::App& app, std::string& address) {
  app.add_option(
         "--listen", address,
         "HOST:PORT for every transport; or put rdma://, shm:// or tcp:// first. Port 0 picks one")
      ->type_name("ADDRESS")
      ->capture_default_str();
}

void AddCoresOption(CLI::App& app, std::vector<int>& cores) {
  const auto store = [&cores](const std::string& list) {
    absl::StatusOr<std::vector<int>> parsed = ParseCores(list);
    if (!parsed.ok()) throw CLI::ValidationError("--cores", std::string(parsed.status().message()));
    cores = *std::move(parsed);
  };
  app.add_option_function<std::string>("--cores", store,
                                       "Pin one thread to each of these CPUs, such as 0,2-3")
      ->type_name("LIST");
}

void AddPollingOption(CLI::App& app, Polling& mode) {
  CLI::Option* const option = app.add_option_function<std::string>(
      "--polling", [&mode](const std::string& text) { mode = ParsePolling(text); },
      "How to wait: busy (spin), blocking (sleep) or adaptive (spin, then sleep)");
  option->type_name("MODE");
  for (const auto& [name, value] : kPollingModes) {
    if (value == mode) option->default_str(std::string(name));
  }
}

}  // namespace darpc::program
