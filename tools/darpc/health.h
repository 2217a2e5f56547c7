#pragma once

#include <string>

#include "absl/status/status.h"
#include "tools/darpc/session.h"

namespace darpc::command {

// `darpc health`: prints whether `service`, or the server if that is empty, is serving. The command
// fails if it is not serving.
absl::Status Health(const Target& target, const std::string& service);

}  // namespace darpc::command
