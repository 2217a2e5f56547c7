#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/key.h"

namespace darpc::program {

// Returns the keys in a file, which must have at least one. Logs a warning if a secret is short or
// every user may read the file, so it needs a live `Program`. No message quotes a secret.
absl::StatusOr<std::vector<Key>> ReadKeyFile(const std::string& path);

}  // namespace darpc::program
