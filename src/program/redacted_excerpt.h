// A key file is easily given to --config, and an error about it must not show the secret.
#pragma once

#include <string>
#include <string_view>

namespace darpc::program {

// Whether `name`, which stands before `value` in a config file, reads as the name of a setting
// rather than as a secret. `value` is empty if there is none.
bool LooksLikeName(std::string_view name, std::string_view value = {});

// Quotes enough of `text` to find it by: its first word if that reads as a name, and otherwise at
// most its first four bytes.
std::string Excerpt(std::string_view text);

}  // namespace darpc::program
