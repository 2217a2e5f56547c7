#pragma once

#include <string>
#include <string_view>

#include "darpc/transport.h"
#include "src/base/text.h"

namespace darpc::internal {

// Extends a list such as "shm: why; rdma: why". A reason that repeats the last is left out.
inline void AddReason(std::string& reasons, Transport transport, std::string_view why) {
  const std::string reason = Cat(TransportName(transport), ": ", why);
  if (!reasons.ends_with(reason)) reasons += Cat(reasons.empty() ? "" : "; ", reason);
}

}  // namespace darpc::internal
