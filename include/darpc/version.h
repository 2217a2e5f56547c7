#pragma once

#include <string_view>

namespace darpc {

// Returns the version of the linked library, as MAJOR.MINOR.PATCH.
std::string_view Version();

}  // namespace darpc
