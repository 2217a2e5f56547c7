#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace darpc::internal {

// This is absl::StrCat that also takes std::string_view, a foreign type to Debian's Abseil. It
// serves errors and the log, so it is marked cold to keep its code off the call path.
template <typename... Pieces>
[[gnu::cold, gnu::noinline]] std::string Cat(const Pieces&... pieces) {
  const auto adapt = []<typename Piece>(const Piece& piece) -> decltype(auto) {
    if constexpr (std::is_same_v<Piece, std::string_view>) {
      return absl::string_view(piece.data(), piece.size());
    } else {
      return piece;
    }
  };
  return absl::StrCat(adapt(pieces)...);
}

inline std::string_view MessageOf(const absl::Status& status) {
  return {status.message().data(), status.message().size()};
}

// Returns at most `limit` bytes of `text`, without splitting a UTF-8 sequence.
std::string_view Truncated(std::string_view text, size_t limit);

}  // namespace darpc::internal
