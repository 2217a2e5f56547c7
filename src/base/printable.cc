#include <bit>
#include <cstddef>

#include "darpc/log.h"

namespace darpc {
namespace {

bool IsHarmless(char32_t c) {
  const bool control = c < 0x20 || (c >= 0x7f && c <= 0x9f);
  const bool layout = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
  const bool invalid = (c >= 0xd800 && c <= 0xdfff) || c > 0x10ffff;
  return !control && !layout && !invalid;
}

// Returns the size of the first character, or zero unless it is well formed and harmless.
size_t HarmlessLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) return IsHarmless(lead) ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;

  char32_t c = lead & (0x7fU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    c = (c << 6) | (byte & 0x3f);
  }
  constexpr char32_t kLeastOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  return c >= kLeastOfLength[length] && IsHarmless(c) ? length : 0;
}

}  // namespace

std::string Printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result;
  while (!text.empty()) {
    if (const size_t length = HarmlessLength(text); length > 0) {
      result += text.substr(0, length);
      text.remove_prefix(length);
    } else {
      const auto byte = static_cast<unsigned char>(text.front());
      result += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 0xf]};
      text.remove_prefix(1);
    }
  }
  return result;
}

}  // namespace darpc
