#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"

namespace darpc::program {

// Reads a UTF-8 file or pipe of at most `max_bytes`; "-" is stdin. A leading byte-order mark is
// dropped, and every other byte is kept. Any other encoding is INVALID_ARGUMENT. Errors name the
// file.
absl::StatusOr<std::string> ReadText(const std::string& path, size_t max_bytes);

// Does the same for a file that may hold any bytes.
absl::StatusOr<std::string> ReadBytes(const std::string& path, size_t max_bytes);

}  // namespace darpc::program
