#pragma once

#include <string>
#include <string_view>

#include "darpc/transport.h"
#include "src/base/text.h"

namespace darpc::internal {

// Extends a list such as "shm: why; rdma: why". Several addresses with one reason give it once.
inline void AddReason(std::string& reasons, Transport transport, std::string_view why) {
  const std::string reason = Cat(TransportName(transport), ": ", why);
  if (!reasons.ends_with(reason)) reasons += Cat(reasons.empty() ? "" : "; ", reason);
}

}  // namespace darpc::internal
