// Reads text as editors and shells save it.
#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"

namespace darpc::program {

// The decoded contents of a file or pipe of at most `max_bytes`; "-" is stdin. An error names it.
absl::StatusOr<std::string> ReadText(const std::string& path, size_t max_bytes);

// Drops a byte-order mark, and turns UTF-16 of either byte order into UTF-8. Other bytes, line ends
// included, are kept. INVALID_ARGUMENT for broken UTF-16, or a zero byte, which no text has.
absl::StatusOr<std::string> DecodeText(std::string bytes);

}  // namespace darpc::program
