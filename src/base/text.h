#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace darpc::internal {

// absl::StrCat that also takes std::string_view, which in Debian's Abseil is a foreign type. It is
// for errors and the log, so the compiler is told to keep it out of the way of a call's path.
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

// At most `limit` bytes of `text`, not ending within a UTF-8 sequence.
std::string_view Truncated(std::string_view text, size_t limit);

}  // namespace darpc::internal
