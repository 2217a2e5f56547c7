// Parses sizes and durations as people write them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace darpc::program {

// Parses a number of bytes, such as 4096, 4g, 4GiB, "4 GB" or 1.5g. Every unit is a power of 1,024,
// in either case. The result is rounded down to whole bytes.
absl::StatusOr<uint64_t> ParseSize(std::string_view text);

// Formats `bytes` in the largest unit that divides it, such as "64MiB". `ParseSize` reads it back.
std::string ExactSize(uint64_t bytes);

// Formats `bytes` for people, to four digits, such as "64 KiB" or "1.5 GiB".
std::string SizeText(uint64_t bytes);

// Parses a duration that is not negative, such as 250ms, "1.5 s", 2min, 1h30m or inf. A bare number
// is seconds.
absl::StatusOr<absl::Duration> ParseDuration(std::string_view text);

}  // namespace darpc::program
