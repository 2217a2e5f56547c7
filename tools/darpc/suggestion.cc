#include "tools/darpc/suggestion.h"

#include <algorithm>
#include <cstddef>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "src/program/nearest.h"

namespace darpc::command {
namespace {

// A name's package, or the prefix of an enum's values, is often left out.
std::optional<std::string> Completion(const std::string& word,
                                      const std::vector<std::string>& names) {
  for (const char* const separator : {".", "/", "_"}) {
    for (const std::string& name : names) {
      if (absl::EndsWithIgnoreCase(name, separator + word)) return name;
    }
  }
  return std::nullopt;
}

}  // namespace

std::string Suggestion(const std::string& word, const std::vector<std::string>& names) {
  if (names.empty()) return "; it has none";
  std::optional<std::string> meant = Completion(word, names);
  if (!meant.has_value()) meant = program::Nearest(word, names);
  if (meant.has_value()) return absl::StrCat("; did you mean ", *meant, "?");

  constexpr std::ptrdiff_t kMostListed = 12;
  const auto last = names.begin() + std::min(std::ssize(names), kMostListed);
  return absl::StrCat(
      "; it has ", absl::StrJoin(names.begin(), last, ", "),
      last == names.end() ? "" : absl::StrCat(" and ", names.end() - last, " more"));
}

}  // namespace darpc::command
