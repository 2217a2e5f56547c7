#include "src/base/text.h"

namespace darpc::internal {

std::string_view Truncated(std::string_view text, size_t limit) {
  if (text.size() <= limit) return text;
  const auto continues_sequence = [&](size_t at) { return (text[at] & 0xc0) == 0x80; };
  for (int backed = 0; backed < 3 && limit > 0 && continues_sequence(limit); ++backed) --limit;
  return text.substr(0, limit);
}

}  // namespace darpc::internal
