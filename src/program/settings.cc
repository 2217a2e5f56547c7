#include "src/program/settings.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "src/program/config_file.h"
#include "src/program/log.h"
#include "src/program/nearest.h"
#include "src/program/printable.h"
#include "src/program/redacted_excerpt.h"
#include "src/program/text_file.h"

namespace darpc::program {
namespace {

constexpr size_t kLargestConfigFile = 1 << 20;
constexpr std::string_view kVariablePrefix = "DARPC_";

// The settings from one source, which all have the same precedence.
using Layer = std::vector<Setting>;

std::string SettingName(const std::string& written) {
  const std::string name = absl::StrReplaceAll(absl::AsciiStrToLower(written), {{"_", "-"}});
  return name.starts_with("--") ? name.substr(2) : name;
}

std::string VariableName(const std::string& setting) {
  return std::string(kVariablePrefix) +
         absl::StrReplaceAll(absl::AsciiStrToUpper(setting), {{"-", "_"}});
}

std::optional<std::string> Variable(const std::string& name) {
  const char* const value = std::getenv(name.c_str());
  if (value == nullptr) return std::nullopt;
  std::string trimmed(absl::StripAsciiWhitespace(value));
  return trimmed.empty() ? std::nullopt : std::optional(std::move(trimmed));
}

// Returns `app` and all its commands, or only the commands that were chosen.
std::vector<CLI::App*> Commands(CLI::App& app, bool only_chosen) {
  std::vector<CLI::App*> commands = {&app};
  for (size_t i = 0; i < commands.size(); ++i) {
    for (CLI::App* const command : commands[i]->get_subcommands(nullptr)) {
      if (!only_chosen || command->parsed()) commands.push_back(command);
    }
  }
  return commands;
}

// --help, --version and --config are not configurable.
std::vector<std::string> SettingNames(const std::vector<CLI::App*>& commands) {
  std::set<std::string> names;
  for (const CLI::App* const command : commands) {
    for (const CLI::Option* const option : command->get_options()) {
      if (!option->get_configurable()) continue;
      names.insert(option->get_lnames().begin(), option->get_lnames().end());
    }
  }
  return {names.begin(), names.end()};
}

[[noreturn]] void ThrowUnknown(const std::string& origin, const std::string& kind,
                               const std::string& word, const std::vector<std::string>& valid) {
  const std::optional<std::string> nearest = Nearest(word, valid);
  throw CLI::ValidationError(
      origin, absl::StrCat("unknown ", kind, " ", Quoted(word),
                           nearest ? absl::StrCat(" (did you mean ", *nearest, "?)")
                                   : absl::StrCat(" (known: ", absl::StrJoin(valid, ", "), ")")));
}

[[noreturn]] void ThrowUnknownSetting(const std::string& origin, const ConfigEntry& entry,
                                      const std::vector<std::string>& valid) {
  if (Nearest(entry.name, valid) || LooksLikeName(entry.name, entry.value.value_or(""))) {
    ThrowUnknown(origin, "setting", entry.name, valid);
  }
  throw CLI::ValidationError(
      origin, absl::StrCat("unknown setting ", Excerpt(entry.name),
                           " (cut short, as it may be a secret; a key goes to --key-file)"));
}

std::string WithoutSeparators(const std::string& name) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(name), {{"_", ""}, {"-", ""}});
}

// Programs share the environment, and none knows the settings of the others. So an unknown variable
// is an error only if it differs from a setting in nothing but case and separators. A variable that
// is merely similar may belong to another program.
void CheckVariableNames(std::vector<std::string> names) {
  names.emplace_back("config");
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with(kVariablePrefix)) continue;
    const std::string variable(text.substr(0, text.find('=')));
    if (!Variable(variable) || std::ranges::count(names, variable, VariableName) > 0) continue;

    const auto message = [&variable](const std::string& meant) {
      return absl::StrCat("unknown variable ", variable, " (did you mean ", VariableName(meant),
                          "?)");
    };
    const std::string written = variable.substr(kVariablePrefix.size());
    const auto same = std::ranges::find(names, WithoutSeparators(written), WithoutSeparators);
    if (same != names.end()) throw CLI::ValidationError(message(*same));
    if (const std::optional<std::string> nearest = Nearest(written, names)) {
      Log(LogLevel::kWarning, "ignoring the " + message(*nearest));
    }
  }
}

Layer FromEnvironment(const std::vector<std::string>& names) {
  Layer layer;
  for (const std::string& name : names) {
    const std::string variable = VariableName(name);
    if (const auto value = Variable(variable)) layer.push_back({name, value, variable});
  }
  return layer;
}

// A section is named after a command or after the program.
CLI::App& FindSection(CLI::App& app, const std::string& section, const std::string& origin) {
  if (section.empty()) return app;
  std::vector<std::string> names;
  for (CLI::App* const command : Commands(app, /*only_chosen=*/false)) {
    if (command->get_name() == SettingName(section)) return *command;
    names.push_back(command->get_name());
  }
  ThrowUnknown(origin, "section", section, names);
}

// Checks the names in all sections, whichever command runs.
std::map<const CLI::App*, Layer> FromFile(CLI::App& app, const std::string& path,
                                          const std::string& named_by) {
  const absl::StatusOr<std::string> text = ReadText(path, kLargestConfigFile);
  if (!text.ok()) throw CLI::ValidationError(named_by, std::string(text.status().message()));
  const absl::StatusOr<std::vector<ConfigEntry>> entries = ParseConfig(*text);
  if (!entries.ok()) {
    throw CLI::ValidationError(absl::StrCat(Quoted(path), " ", entries.status().message()));
  }

  std::map<const CLI::App*, Layer> sections;
  for (const ConfigEntry& entry : *entries) {
    const std::string origin = absl::StrCat(Quoted(path), " line ", entry.line);
    CLI::App& section = FindSection(app, entry.section, origin);
    std::vector<CLI::App*> scope = Commands(section, /*only_chosen=*/false);
    for (CLI::App* above = section.get_parent(); above != nullptr; above = above->get_parent()) {
      scope.push_back(above);
    }
    const std::vector<std::string> valid = SettingNames(scope);
    const std::string name = SettingName(entry.name);
    if (!std::ranges::binary_search(valid, name)) ThrowUnknownSetting(origin, entry, valid);
    sections[&section].push_back({name, entry.value, origin});
  }
  return sections;
}

bool IsSwitch(const CLI::Option& option) { return option.get_expected_max() == 0; }

bool IsOn(const Setting& setting) {
  const std::string word = absl::AsciiStrToLower(setting.value.value_or("on"));
  bool on = word == "on";
  if (on || word == "off" || absl::SimpleAtob(word, &on)) return on;
  throw CLI::ValidationError(setting.name, Quoted(*setting.value) + " is neither true nor false");
}

// Expands a leading ~/ in a path, as a shell does on the command line.
std::string ExpandHome(const CLI::Option& option, const std::string& value) {
  const std::string type = option.get_type_name();
  const std::optional<std::string> home = Variable("HOME");
  const bool is_path = type.starts_with("FILE") || type.starts_with("DIR");
  return is_path && home && value.starts_with("~/") ? *home + value.substr(1) : value;
}

void AddResult(CLI::Option& option, const Setting& setting) {
  if (IsSwitch(option)) {
    // A plain flag that is off is a flag that was not given.
    const bool on = IsOn(setting);
    if (on || !option.get_fnames().empty()) {
      option.add_result(option.get_flag_value(setting.name, on ? "true" : "false"));
    }
  } else if (const std::string value = setting.value.value_or("");
             value.empty() && option.get_expected_min() > 0) {
    throw CLI::ValidationError(setting.name + " has no value; give one, or remove the line");
  } else {
    option.add_result(ExpandHome(option, value));
  }
}

// Gives `option` the settings of `layer` that name it. Returns false if there are none.
bool Assign(CLI::Option& option, const Layer& layer, std::vector<Setting>& taken) {
  const bool repeats = option.get_items_expected_max() > 1 ||
                       option.get_multi_option_policy() == CLI::MultiOptionPolicy::TakeAll;
  const Setting* previous = nullptr;
  for (const Setting& setting : layer) {
    if (!option.check_lname(setting.name)) continue;
    try {
      if (previous != nullptr && !repeats) {
        throw CLI::ValidationError(setting.name + " is already set by " + previous->origin);
      }
      for (const CLI::Option* const excluded : option.get_excludes()) {
        if (excluded->count() > 0)
          throw CLI::ExcludesError(option.get_name(), excluded->get_name());
      }
      AddResult(option, setting);
      if (option.count() > 0) option.run_callback();
    } catch (const CLI::ParseError& error) {
      throw CLI::ValidationError(setting.origin, error.what());
    }
    previous = &setting;
    taken.push_back(setting);
  }
  return previous != nullptr;
}

void WarnOfIgnoredSwitch(const CLI::Option& option, const std::vector<Layer>& layers) {
  for (const Layer& layer : layers) {
    for (const Setting& setting : layer) {
      if (!option.check_lname(setting.name)) continue;
      Log(LogLevel::kWarning, absl::StrCat("ignoring ", setting.origin, ": --", setting.name,
                                           " counts only as a flag on the command line"));
    }
  }
}

// A setting is ignored if a layer of higher precedence sets the same option or a conflicting
// option.
void Apply(const std::vector<Layer>& strongest_first, const std::vector<CLI::App*>& commands,
           std::vector<Setting>& taken) {
  std::vector<CLI::Option*> open;
  for (CLI::App* const command : commands) {
    for (CLI::Option* const option : command->get_options()) {
      if (!option->get_configurable() || option->count() > 0) continue;
      if (IsSwitch(*option) && command->get_parent() != nullptr) {
        WarnOfIgnoredSwitch(*option, strongest_first);
      } else {
        open.push_back(option);
      }
    }
  }
  const auto is_set = [](const CLI::Option* option) { return option->count() > 0; };
  for (const Layer& layer : strongest_first) {
    std::erase_if(open, [&is_set](const CLI::Option* option) {
      return is_set(option) || std::ranges::any_of(option->get_excludes(), is_set);
    });
    std::erase_if(open, [&](CLI::Option* option) { return Assign(*option, layer, taken); });
  }
}

void FillInSettings(CLI::App& app, std::vector<Setting>& taken) {
  const std::vector<CLI::App*> chosen = Commands(app, /*only_chosen=*/true);
  std::string named_by = VariableName("config");
  std::optional<std::string> path = Variable(named_by);
  for (const CLI::App* const command : chosen) {
    if (command->count("--help") > 0) return;  // Help must not depend on good settings.
    for (const std::string& given : command->get_option("--config")->results()) {
      if (given.empty()) continue;
      named_by = "--config";
      path = given;
    }
  }

  CheckVariableNames(SettingNames(Commands(app, /*only_chosen=*/false)));
  std::vector<Layer> layers = {FromEnvironment(SettingNames(chosen))};
  if (path) {
    std::map<const CLI::App*, Layer> sections = FromFile(app, *path, named_by);
    for (size_t i = chosen.size(); i > 0; --i) layers.push_back(sections[chosen[i - 1]]);
  }
  Apply(layers, chosen, taken);
}

CLI::Option* AddConfigOption(CLI::App& app, const CLI::callback_t& callback) {
  return app
      .add_option("--config", callback,
                  "Take options from lines of NAME = VALUE. Flags come first, then variables "
                  "such as DARPC_KEY_FILE, then this file")
      ->type_name("FILE")
      ->configurable(false);
}

}  // namespace

// CLI11 runs callbacks in the order of their options, after it has read the command line and before
// it checks what is required. Its own order of sources would put the file before the environment.
void EnableSettings(CLI::App& app, std::vector<Setting>& taken) {
  AddConfigOption(app, [&app, &taken](const CLI::results_t& /*paths*/) {
    FillInSettings(app, taken);
    return true;
  })->force_callback();
}

void EnableSettingsInCommands(CLI::App& app) {
  for (CLI::App* const command : Commands(app, /*only_chosen=*/false)) {
    if (command != &app) AddConfigOption(*command, nullptr);
  }
}

std::string WithOrigins(const std::string& message, const std::vector<Setting>& taken) {
  std::string result = message;
  for (const auto& [name, value, origin] : taken) {
    if (absl::StrContains(message, name) || (value && absl::StrContains(message, Quoted(*value)))) {
      absl::StrAppend(&result, " (", name, " comes from ", origin, ")");
    }
  }
  return result;
}

}  // namespace darpc::program
