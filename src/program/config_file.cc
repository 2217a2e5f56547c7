#include "src/program/config_file.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "absl/strings/str_cat.h"
#include "src/program/excerpt.h"
#include "src/program/printable.h"

namespace darpc::program {
namespace {

// With those that pasting from a web page or joining two files leaves behind.
constexpr std::array<std::string_view, 5> kSpaces = {" ", "\t", "\u00a0", "\u200b", "\ufeff"};

struct QuotePair {
  std::string_view open;
  std::string_view close;
};
constexpr std::array<QuotePair, 4> kQuotes = {{{"\"", "\""}, {"'", "'"}, {"“", "”"}, {"‘", "’"}}};

std::string_view TrimEnd(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : kSpaces) {
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string_view Trim(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
    }
  }
  return TrimEnd(text);
}

// Trims, too.
std::string_view WithoutComment(std::string_view text) {
  for (size_t at = text.find_first_of("#;"); at != std::string_view::npos;
       at = text.find_first_of("#;", at + 1)) {
    if (at == 0 || TrimEnd(text.substr(0, at)).size() < at) return Trim(text.substr(0, at));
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

// Empty if a quote opens and none closes at the end of the value.
std::optional<std::string_view> ParseValue(std::string_view text) {
  text = Trim(text);
  for (const auto& [open, close] : kQuotes) {
    if (!text.starts_with(open)) continue;
    text.remove_prefix(open.size());
    for (size_t at = text.find(close); at != std::string_view::npos;
         at = text.find(close, at + 1)) {
      if (WithoutComment(text.substr(at + close.size())).empty()) return text.substr(0, at);
    }
    return std::nullopt;
  }
  return WithoutComment(text);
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
    if (content.empty() || content == "---") continue;  // As YAML begins.
    if (content.starts_with('[')) {
      if (!content.ends_with(']')) return invalid("the section's name lacks its ]");
      section = Trim(content.substr(1, content.size() - 2));
      continue;
    }

    const size_t separator = content.find_first_of("=:");
    const std::string_view name = Trim(content.substr(0, separator));
    if (name.empty() || name.find_first_of(" \t") != std::string_view::npos) {
      return invalid(Excerpt(content), " is not a setting; write NAME = VALUE");
    }
    ConfigEntry entry = {number, section, std::string(name), std::nullopt};
    if (separator != std::string_view::npos) {
      entry.value = ParseValue(line.substr(separator + 1));
      if (!entry.value) {
        const bool plain = ReadsAsName(name, line.substr(separator + 1));
        return invalid("the value of ", plain ? Quoted(name) : Excerpt(name),
                       " starts with a quote, so it must end in one");
      }
    }
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace darpc::program
