// The syntax of a --config file. CLI11's own reader keeps no line numbers, and splits values at
// commas, spaces and every #.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace darpc::program {

struct ConfigEntry {
  int line = 0;
  std::string section;               // Of the last "[section]" above it, if any.
  std::string name;                  // As it was written.
  std::optional<std::string> value;  // Empty for a name that stands alone.

  bool operator==(const ConfigEntry&) const = default;
};

// Each line is "NAME = VALUE", "NAME: VALUE", "NAME", "[SECTION]" or blank. A # or ; at the start
// of a line or after a space begins a comment, except between quotes. There are no escapes. An
// error starts with "line N: ".
absl::StatusOr<std::vector<ConfigEntry>> ParseConfig(std::string_view text);

}  // namespace darpc::program
