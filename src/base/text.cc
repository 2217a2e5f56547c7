#include "src/base/text.h"

namespace darpc::internal {

std::string_view Truncated(std::string_view text, size_t limit) {
  if (text.size() <= limit) return text;
  const auto continues_sequence = [&](size_t at) { return (text[at] & 0xc0) == 0x80; };
  for (int backed = 0; backed < 3 && limit > 0 && continues_sequence(limit); ++backed) --limit;
  return text.substr(0, limit);
}

std::string Printable(std::string_view text) {
  std::string result;
  const auto byte = [&](size_t at) { return static_cast<unsigned char>(text[at]); };
  const auto escape = [&](size_t at) {
    absl::StrAppend(&result, "\\x", absl::Hex(byte(at), absl::kZeroPad2));
  };
  for (size_t at = 0; at < text.size(); ++at) {
    if (byte(at) == 0xc2 && at + 1 < text.size() && (byte(at + 1) & 0xe0) == 0x80) {
      escape(at);  // U+0080 to U+009F are controls too.
      escape(++at);
    } else if (byte(at) < 0x20 || byte(at) == 0x7f) {
      escape(at);
    } else {
      result += text[at];
    }
  }
  return result;
}

}  // namespace darpc::internal
