#pragma once

#include <optional>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace darpc::program {

struct Setting {
  std::string name;                  // The name of the flag, without its leading dashes.
  std::optional<std::string> value;  // Empty for a name that stands alone.
  std::string origin;                // The variable, or the file and line.
};

// Makes each long option of `app` and its commands a setting: one that the command line leaves out
// comes from DARPC_<NAME>, or else from the file that --config names. CLI11 checks and stores the
// value whatever its source, and an error names the source. Parsing appends each setting that it
// uses to `taken`.
//
// The switches of a command, such as `rm --recursive`, change what it does, so they come only from
// the command line. A variable or a line of the file that names one is ignored with a warning.
//
// Call `EnableSettings` before `app` has other options, and `EnableSettingsInCommands` once it has
// all its commands.
void EnableSettings(CLI::App& app, std::vector<Setting>& taken);
void EnableSettingsInCommands(CLI::App& app);

// Appends to `message` the origin of each setting that it names or quotes. This is for errors that
// are found after parsing.
std::string WithOrigins(const std::string& message, const std::vector<Setting>& taken);

}  // namespace darpc::program
