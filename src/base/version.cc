#include "darpc/version.h"

namespace darpc {

std::string_view Version() { return DARPC_VERSION; }

}  // namespace darpc
