// `darpc list` and `darpc describe`.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "tools/darpc/session.h"

namespace darpc::command {

// Prints the server's services, or the methods of `service` unless that is empty.
absl::Status List(const Target& target, const std::string& service);

// Prints a service, method, message or enum as .proto text, and then the types that it uses.
absl::Status Describe(const Target& target, const std::string& name);

}  // namespace darpc::command
