#include "src/base/shared_key.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "src/base/errors.h"

namespace darpc {
namespace {

using internal::Cat;

constexpr size_t kMaxKeys = 64;
constexpr size_t kMaxKeyName = 64;
constexpr size_t kMaxSecret = 4096;

bool IsKeyName(absl::string_view name) {
  const auto fits = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  };
  return !name.empty() && name.size() <= kMaxKeyName && std::ranges::all_of(name, fits);
}

// Checks `key` by itself, and against the `earlier` keys of the same list.
absl::Status CheckNextKey(const Key& key, std::span<const Key> earlier) {
  if (earlier.size() == kMaxKeys) {
    return absl::InvalidArgumentError(Cat("there are more than ", kMaxKeys, " keys"));
  }
  if (!IsKeyName(key.name)) {
    return absl::InvalidArgumentError(
        Cat("a key's name must be 1 to ", kMaxKeyName, " letters, digits, dots, - and _"));
  }
  if (key.secret.empty() || key.secret.size() > kMaxSecret) {
    return absl::InvalidArgumentError(
        Cat("a secret must have 1 to ", kMaxSecret, " bytes, not ", key.secret.size()));
  }
  for (const Key& other : earlier) {
    if (other.name == key.name) {
      return absl::InvalidArgumentError(
          Cat("two keys are named ", key.name,
              "; give each a name, as in `new: SECRET`, and keep a secret on one line"));
    }
    if (other.secret == key.secret) {
      return absl::InvalidArgumentError(
          Cat("the keys ", other.name, " and ", key.name, " have the same secret"));
    }
  }
  return absl::OkStatus();
}

// Secrets often contain colons, so a colon ends a name only before a space or the end of the line.
Key ParseKeyLine(absl::string_view line) {
  const size_t colon = line.find(':');
  if (colon != absl::string_view::npos) {
    const absl::string_view name = absl::StripAsciiWhitespace(line.substr(0, colon));
    const absl::string_view rest = line.substr(colon + 1);
    if (IsKeyName(name) && (rest.empty() || absl::ascii_isblank(rest.front()))) {
      return {std::string(absl::StripAsciiWhitespace(rest)), std::string(name)};
    }
  }
  return {std::string(line)};
}

}  // namespace

absl::StatusOr<std::vector<Key>> ParseKeys(std::string_view text) {
  const std::string lines = absl::StrReplaceAll(
      absl::StripPrefix({text.data(), text.size()}, "\ufeff"), {{"\r\n", "\n"}, {"\r", "\n"}});
  std::vector<Key> keys;
  int number = 0;
  for (absl::string_view line : absl::StrSplit(lines, '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line.front() == '#') continue;
    if (std::ranges::any_of(line, [](char c) { return absl::ascii_iscntrl(c) && c != '\t'; })) {
      return absl::InvalidArgumentError(Cat(
          "line ", number, " is not text; make a secret with: head -c 32 /dev/urandom | base64"));
    }
    // Taking these literally would silently change a secret that earlier releases read otherwise.
    if (absl::StrContains(line, "\u00a0")) {
      return absl::InvalidArgumentError(
          Cat("line ", number, " has a no-break space (U+00A0); replace it with a plain space"));
    }
    if (absl::StrContains(line, "\ufeff")) {
      return absl::InvalidArgumentError(
          Cat("line ", number, " has a byte-order mark (U+FEFF); delete that character"));
    }
    Key key = ParseKeyLine(line);
    if (const absl::Status status = CheckNextKey(key, keys); !status.ok()) {
      return internal::Prefixed(Cat("line ", number), status);
    }
    keys.push_back(std::move(key));
  }
  if (!keys.empty()) return keys;
  return absl::InvalidArgumentError("there is no key, only blank lines and comments (#)");
}

absl::Status internal::CheckKeys(std::span<const Key> keys) {
  for (size_t i = 0; i < keys.size(); ++i) {
    const absl::Status status = CheckNextKey(keys[i], keys.first(i));
    if (!status.ok()) return Prefixed("invalid option", status);
  }
  return absl::OkStatus();
}

}  // namespace darpc
