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
  std::string section;               // The name of the last "[section]" above the entry, if any.
  std::string name;                  // The name as the user wrote it.
  std::optional<std::string> value;  // Empty for a name that stands alone.

  bool operator==(const ConfigEntry&) const = default;
};

// Each line is "NAME = VALUE", "NAME: VALUE", "NAME", "[SECTION]" or blank. A # or ; at the start
// of a line or after a space begins a comment, except between quotes. There are no escapes. A curly
// quote or an invisible space in place of a plain quote or space is an error. An error starts with
// "line N: ".
absl::StatusOr<std::vector<ConfigEntry>> ParseConfig(std::string_view text);

}  // namespace darpc::program
