#include "services/namenode/cli/error_printer.h"

#include <algorithm>
#include <cstddef>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "services/namenode/cli/format.h"

namespace namenode {
namespace {

constexpr size_t kExamplesOfEachCause = 3;

// The other codes concern a single path, such as one that does not exist.
bool MayHaveSharedCause(const absl::Status& error) {
  return absl::IsResourceExhausted(error) || absl::IsUnavailable(error) ||
         absl::IsDeadlineExceeded(error) || absl::IsUnauthenticated(error) ||
         absl::IsInternal(error) || absl::IsDataLoss(error);
}

// Splits at the spaces that are not between quotes.
std::vector<std::string> WordsOf(absl::string_view message) {
  std::vector<std::string> words(1);
  bool quoted = false;
  bool escaped = false;
  for (const char c : message) {
    if (c == ' ' && !quoted) {
      words.emplace_back();
      continue;
    }
    words.back() += c;
    if (c == '"' && !escaped) quoted = !quoted;
    escaped = c == '\\' && !escaped;
  }
  return words;
}

// A path, a size, an offset or an id differs from file to file. An address has a colon, and stays.
bool IsAboutOneFile(const std::string& word) {
  const absl::string_view bare =
      absl::string_view(word).substr(0, word.find_last_not_of(",;:") + 1);
  return word.starts_with('"') ||
         std::ranges::all_of(bare, [](char c) { return absl::ascii_isdigit(c) || c == '.'; });
}

struct ParsedError {
  std::string action;  // Such as `cannot read "/a"`.
  std::string path;    // With its quotes.
  std::string cause;   // Without the words that are about one file.
};

std::optional<ParsedError> ParseError(absl::string_view message) {
  std::vector<std::string> words = WordsOf(message);
  const auto colon = std::ranges::find_if(words, [](const auto& w) { return w.ends_with("\":"); });
  if (colon == words.end() || words.front() != "cannot") return std::nullopt;
  colon->pop_back();
  const auto path =
      std::find_if(words.begin(), colon, [](const auto& w) { return w.starts_with('"'); });
  const auto end = std::remove_if(colon + 1, words.end(), IsAboutOneFile);
  return ParsedError{.action = absl::StrJoin(words.begin(), colon + 1, " "),
                     .path = *path,
                     .cause = absl::StrJoin(colon + 1, end, " ")};
}

}  // namespace

void ErrorPrinter::Add(const absl::Status& error) {
  const std::optional<ParsedError> parsed =
      MayHaveSharedCause(error) ? ParseError(error.message()) : std::nullopt;
  if (!parsed) return print_(error);
  const auto [entry, is_new] =
      causes_.try_emplace(parsed->cause, Cause{.first_path = parsed->path});
  if (is_new) return print_(error);

  Cause& cause = entry->second;
  if (absl::IsDataLoss(error)) {
    return print_(absl::DataLossError(
        absl::StrCat(parsed->action, ": for the same reason as ", cause.first_path)));
  }
  ++cause.repeats;
  if (cause.examples.size() < kExamplesOfEachCause) cause.examples.push_back(parsed->path);
}

void ErrorPrinter::PrintCounts() const {
  for (const auto& [text, cause] : causes_) {
    if (cause.repeats == 0) continue;
    print_(absl::UnknownError(absl::StrCat(Count(cause.repeats, "more path", "more paths"),
                                           " failed for the same reason as ", cause.first_path,
                                           ": ", absl::StrJoin(cause.examples, ", "),
                                           cause.repeats > cause.examples.size() ? ", ..." : "")));
  }
}

}  // namespace namenode
