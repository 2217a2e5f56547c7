#include "src/program/program.h"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <span>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "darpc/version.h"
#include "src/program/nearest.h"
#include "src/program/printable.h"
#include "src/program/standard_streams.h"

namespace darpc::program {
namespace {

// Returns `app` and the commands that were chosen below it.
std::vector<const CLI::App*> ChosenCommands(const CLI::App& app) {
  std::vector<const CLI::App*> chosen = {&app};
  for (size_t i = 0; i < chosen.size(); ++i) {
    for (const CLI::App* const command : chosen[i]->get_subcommands()) chosen.push_back(command);
  }
  return chosen;
}

// Returns the command or long option that `stray` most likely misspells.
std::optional<std::string> NearestCommandOrOption(const CLI::App& app, const std::string& stray) {
  const std::vector<const CLI::App*> chosen = ChosenCommands(app);
  std::vector<std::string> names;
  if (!stray.starts_with('-')) {
    for (const CLI::App* const command : chosen.back()->get_subcommands(nullptr)) {
      names.push_back(command->get_name());
    }
    return Nearest(stray, names);
  }
  for (const CLI::App* const command : chosen) {
    for (const CLI::Option* const option : command->get_options()) {
      names.insert(names.end(), option->get_lnames().begin(), option->get_lnames().end());
    }
  }
  const std::string flag = stray.substr(0, stray.find('='));
  const std::optional<std::string> name =
      Nearest(flag.substr(std::min(flag.find_first_not_of('-'), flag.size())), names);
  if (!name || "--" + *name == flag) return std::nullopt;  // A valid flag is only misplaced.
  return "--" + *name;
}

// CLI11 reports a missing subcommand or option first, though a stray word is the likelier cause.
std::string Explain(const CLI::App& app, const CLI::ParseError& error) {
  const bool missing = dynamic_cast<const CLI::RequiredError*>(&error) != nullptr;
  const bool extra = dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr;
  const std::vector<std::string> stray = app.remaining(/*recurse=*/true);
  if (!(missing || extra) || stray.empty() || stray.front() == "--") return error.what();

  const std::optional<std::string> meant = NearestCommandOrOption(app, stray.front());
  if (extra && !meant) return error.what();
  return absl::StrCat("unknown command or option ", Quoted(stray.front()),
                      meant ? absl::StrCat(" (did you mean ", *meant, "?)") : "");
}

// Returns the part of an argument that may have a database's password in it.
std::optional<std::string> SecretIn(const std::string& argument) {
  const size_t start = std::min(
      {argument.find("postgres:/"), argument.find("postgresql:/"), argument.find("password=")});
  if (start == std::string::npos) return std::nullopt;
  return argument.substr(start);
}

}  // namespace

Program::Program(const std::string& name, const std::string& summary, const std::string& example)
    : log_(name, LogLevel::kWarning), app_(std::make_unique<CLI::App>(summary, name)) {
  ReserveClosedStreams();
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then an error, as a full disk is.
  app_->set_version_flag("--version", absl::StrCat(name, " ", std::string(Version())));
  EnableSettings(*app_, settings_);
  app_->footer("Example:\n  " + absl::StrReplaceAll(example, {{"\n", "\n  "}}));
}

Program::~Program() = default;

std::optional<int> Program::Parse(int argc, const char* const* argv) {
  for (const char* const argument : std::span(argv, argc)) {
    if (std::optional<std::string> secret = SecretIn(argument))
      redactions_.emplace_back(*secret, "(hidden)");
  }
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
  std::string message = Printable(absl::StrReplaceAll(error.message(), redactions_));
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
