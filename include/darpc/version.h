#pragma once

#include <string_view>

namespace darpc {

// The release of the library that is linked in, as MAJOR.MINOR.PATCH.
std::string_view Version();

}  // namespace darpc
