#include "src/program/config_file.h"

#include <array>
#include <cstddef>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "src/program/printable.h"
#include "src/program/redacted_excerpt.h"
#include "src/program/utf8.h"

namespace darpc::program {
namespace {

// Pasting from a web page or joining two files leaves these characters behind.
constexpr std::array<std::string_view, 3> kInvisibleSpaces = {"\u00a0", "\u200b", "\ufeff"};
constexpr std::array<std::string_view, 2> kCurlyQuotes = {"\u201c", "\u2018"};

std::string_view Trim(std::string_view text) {
  const absl::string_view trimmed = absl::StripAsciiWhitespace({text.data(), text.size()});
  return {trimmed.data(), trimmed.size()};
}

// Finds a character that stands where a space or a quote could, and that only looks like it. Taken
// literally, it would name another file or directory than the user meant.
std::optional<std::string_view> FindLookalike(std::string_view text) {
  for (const std::string_view quote : kCurlyQuotes) {
    if (text.starts_with(quote)) return quote;
  }
  for (const std::string_view space : kInvisibleSpaces) {
    if (text.starts_with(space)) return space;
    for (size_t at = text.find(space); at != std::string_view::npos;
         at = text.find(space, at + 1)) {
      const std::string_view rest = text.substr(at + space.size());
      if (rest.empty() || rest.starts_with('#') || rest.starts_with(';')) return space;
    }
  }
  return std::nullopt;
}

std::string LookalikeProblem(std::string_view character) {
  return absl::StrFormat(
      "U+%04X is not a plain space or quote; retype it, or put a value that needs it between "
      "straight quotes",
      CodePoint(character));
}

// The result is also trimmed.
std::string_view WithoutComment(std::string_view text) {
  for (size_t at = text.find_first_of("#;"); at != std::string_view::npos;
       at = text.find_first_of("#;", at + 1)) {
    if (at == 0 || absl::ascii_isblank(text[at - 1])) return Trim(text.substr(0, at));
  }
  return Trim(text);
}

std::string_view TakeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

bool StartsWithQuote(std::string_view text) {
  return text.starts_with('"') || text.starts_with('\'');
}

// Returns what stands between the quotes, or nullopt if no matching quote ends the value.
std::optional<std::string_view> Unquote(std::string_view text) {
  if (!StartsWithQuote(text)) return std::nullopt;
  for (size_t at = text.find(text[0], 1); at != std::string_view::npos;
       at = text.find(text[0], at + 1)) {
    if (WithoutComment(text.substr(at + 1)).empty()) return text.substr(1, at - 1);
  }
  return std::nullopt;
}

absl::StatusOr<std::string> ParseValue(std::string_view name, std::string_view text) {
  if (const std::optional<std::string_view> quoted = Unquote(text)) return std::string(*quoted);
  const std::string_view value = WithoutComment(text);
  if (const std::optional<std::string_view> character = FindLookalike(value)) {
    return absl::InvalidArgumentError(LookalikeProblem(*character));
  }
  if (!StartsWithQuote(value)) return std::string(value);
  return absl::InvalidArgumentError(
      absl::StrCat("the value of ", LooksLikeName(name, text) ? Quoted(name) : Excerpt(name),
                   " starts with a quote, so it must end in one"));
}

}  // namespace

absl::StatusOr<std::vector<ConfigEntry>> ParseConfig(std::string_view text) {
  std::vector<ConfigEntry> entries;
  std::string section;
  for (int number = 1; !text.empty(); ++number) {
    const auto invalid = [number](const auto&... why) {
      return absl::InvalidArgumentError(absl::StrCat("line ", number, ": ", why...));
    };
    const std::string_view line = Trim(TakeLine(text));
    const std::string_view content = WithoutComment(line);
    if (content.empty() || content == "---") continue;  // A YAML file may begin so.
    const size_t separator = content.find_first_of("=:");
    const std::string_view name = Trim(content.substr(0, separator));
    if (const auto character = FindLookalike(name)) return invalid(LookalikeProblem(*character));
    if (content.starts_with('[')) {
      if (!content.ends_with(']')) return invalid("the section's name lacks its ]");
      section = Trim(content.substr(1, content.size() - 2));
      continue;
    }

    if (name.empty() || name.find_first_of(" \t") != std::string_view::npos) {
      return invalid(Excerpt(content), " is not a setting; write NAME = VALUE");
    }
    ConfigEntry entry = {number, section, std::string(name), std::nullopt};
    if (separator != std::string_view::npos) {
      absl::StatusOr<std::string> value = ParseValue(name, Trim(line.substr(separator + 1)));
      if (!value.ok()) return invalid(value.status().message());
      entry.value = *std::move(value);
    }
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace darpc::program
