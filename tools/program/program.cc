#include "tools/program/program.h"

#include <cstdio>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "darpc/version.h"
#include "tools/program/printable.h"

namespace darpc::program {
namespace {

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
  EnableSettings(*app_, settings_);
  app_->footer("Example:\n  " + absl::StrReplaceAll(example, {{"\n", "\n  "}}));
}

Program::~Program() = default;

std::optional<int> Program::Parse(int argc, const char* const* argv) {
  EnableSettingsInCommands(*app_);
  try {
    app_->parse(argc, argv);
    return std::nullopt;
  } catch (const CLI::Success& request) {
    app_->exit(request);
    return Exit(absl::OkStatus());
  } catch (const CLI::ParseError& error) {
    Report(absl::InvalidArgumentError(
        absl::StrCat(Explain(*app_, error), "; see ", app_->get_name(), " --help")));
    return kExitWrongUsage;
  }
}

void Program::Report(const absl::Status& error) const {
  std::string message = Printable(std::string(error.message()));
  if (absl::IsUnauthenticated(error) && message.find("UNAUTHENTICATED") == std::string::npos) {
    message = absl::StrCat("UNAUTHENTICATED: ", message);
    if (message.find("--key-file") == std::string::npos) message += "; check --key-file";
  }
  std::fflush(stdout);  // Keeps results and errors in order where they share a file.
  std::fprintf(stderr, "%s: %s\n", app_->get_name().c_str(), message.c_str());
}

int Program::Exit(const absl::Status& status) const {
  if (absl::IsInvalidArgument(status)) {
    Report(absl::InvalidArgumentError(WithOrigins(std::string(status.message()), settings_)));
    return kExitWrongUsage;
  }
  if (!status.ok()) {
    Report(status);
    return kExitFailed;
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    Report(absl::DataLossError("cannot write to stdout: it is closed, or its disk is full"));
    return kExitFailed;
  }
  return kExitDone;
}

}  // namespace darpc::program
