#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

namespace darpc::program {

inline constexpr std::string_view kByteOrderMark = "\ufeff";

// Returns as many bytes of `text` as its first byte announces. `text` must not be empty.
inline std::string_view FirstCharacter(std::string_view text) {
  return text.substr(0, std::max(std::countl_one(static_cast<uint8_t>(text.front())), 1));
}

// `character` must be one well-formed character.
inline uint32_t CodePoint(std::string_view character) {
  const auto lead = static_cast<uint8_t>(character.front());
  uint32_t code = lead & (0x7fU >> std::countl_one(lead));
  for (const char byte : character.substr(1)) code = (code << 6) | (byte & 0x3f);
  return code;
}

}  // namespace darpc::program
