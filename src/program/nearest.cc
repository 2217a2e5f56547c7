#include "src/program/nearest.h"

#include <algorithm>
#include <cstddef>
#include <limits>
#include <numeric>

#include "absl/strings/ascii.h"

namespace darpc::program {
namespace {

constexpr size_t kShortestPart = 3;
constexpr size_t kLongestWord = 1024;  // Comparing takes quadratic time.

std::string Folded(std::string_view text) {
  std::string folded(text);
  for (char& c : folded) c = c == '_' ? '-' : absl::ascii_tolower(c);
  return folded;
}

// The fewest insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> two_above(b.size() + 1);
  std::vector<size_t> above(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, replaced});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> Nearest(std::string_view word,
                                   const std::vector<std::string>& candidates) {
  if (word.empty() || word.size() > kLongestWord) return std::nullopt;
  const std::string typed = Folded(word);
  const size_t max_distance = std::max<size_t>(1, (typed.size() + 1) / 3);

  std::optional<std::string> nearest;
  size_t least = std::numeric_limits<size_t>::max();
  for (const std::string& candidate : candidates) {
    if (candidate.size() > kLongestWord) continue;
    const std::string valid = Folded(candidate);
    const size_t distance = EditDistance(typed, valid);
    const bool part = typed.size() >= kShortestPart && valid.find(typed) != std::string::npos;
    if ((distance <= max_distance || part) && distance < least) {
      nearest = candidate;
      least = distance;
    }
  }
  return nearest;
}

}  // namespace darpc::program
