#include "src/program/redacted_excerpt.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "src/program/printable.h"

namespace darpc::program {
namespace {

constexpr size_t kLongestWordOfName = 31;
constexpr size_t kLongestWordOfSwitch = 15;  // A secret this short would draw a warning.
constexpr size_t kMostWordsOfSwitch = 3;     // More words suggest a passphrase.
constexpr size_t kMostBytesShown = 4;

bool IsWord(const std::string& word) {
  return word.size() <= kLongestWordOfName && std::ranges::none_of(word, absl::ascii_ispunct);
}

bool IsWordOfSwitch(const std::string& word) {
  return word.size() <= kLongestWordOfSwitch && std::ranges::all_of(word, absl::ascii_isalpha);
}

}  // namespace

bool LooksLikeName(std::string_view name, std::string_view value) {
  const std::vector<std::string> words =
      absl::StrSplit(std::string(name), absl::ByAnyChar("-_."), absl::SkipEmpty());
  // A secret stands alone on its line, but for the padding of base64.
  const bool alone = value.find_first_not_of('=') == std::string_view::npos;
  if (!alone) return std::ranges::all_of(words, IsWord);
  return words.size() <= kMostWordsOfSwitch && std::ranges::all_of(words, IsWordOfSwitch);
}

std::string Excerpt(std::string_view text) {
  std::string_view shown = text.substr(0, text.find_first_of(" \t"));
  if (!LooksLikeName(shown)) shown = shown.substr(0, std::min(kMostBytesShown, shown.size() / 2));
  return Quoted(std::string(shown) + (shown.size() < text.size() ? "..." : ""));
}

}  // namespace darpc::program
