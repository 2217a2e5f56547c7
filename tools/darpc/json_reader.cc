#include "tools/darpc/json_reader.h"

#include <bit>
#include <charconv>
#include <iterator>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "src/program/printable.h"

namespace darpc::command {
namespace {

constexpr int kMaxNesting = 100;  // As in Protocol Buffers.

bool IsContinuation(char byte) { return (byte & 0xc0) == 0x80; }

bool IsInWord(char c) { return absl::ascii_isalnum(c) || c == '-' || c == '+' || c == '.'; }

bool IsJsonNumber(std::string_view word) {
  const auto skip_one = [&word](std::string_view any_of) {
    const bool there = !word.empty() && any_of.find(word.front()) != std::string_view::npos;
    if (there) word.remove_prefix(1);
    return there;
  };
  const auto skip_digits = [&skip_one] {
    bool any = false;
    while (skip_one("0123456789")) any = true;
    return any;
  };
  skip_one("-");
  if (!skip_one("0") && !skip_digits()) return false;
  if (skip_one(".") && !skip_digits()) return false;
  if (!skip_one("eE")) return word.empty();
  skip_one("+-");
  return skip_digits() && word.empty();
}

void AppendUtf8(char32_t c, std::string& text) {
  const int more = c < 0x80 ? 0 : c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
  constexpr char32_t kLeads[] = {0, 0xc0, 0xe0, 0xf0};
  text += static_cast<char>(kLeads[more] | (c >> (6 * more)));
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((c >> (6 * i)) & 0x3f));
}

}  // namespace

absl::StatusOr<std::optional<JsonDocument>> JsonReader::Next() {
  const absl::StatusOr<bool> found = FindNext();
  if (!found.ok()) return found.status();
  if (!*found) return std::nullopt;

  text_.clear();
  JsonDocument document;
  document.root.position = position_;
  if (absl::Status read = ReadValue(document.root, 0); !read.ok()) return read;
  document.text = std::exchange(text_, {});
  return document;
}

absl::Status JsonReader::ErrorAt(Position position, const std::string& problem) const {
  return absl::InvalidArgumentError(absl::StrCat(input_.name(), ", line ", position.line,
                                                 ", column ", position.column, ": ", problem));
}

// Moves to the start of the next document, if there is one.
absl::StatusOr<bool> JsonReader::FindNext() {
  SkipSpace();
  if (in_array_) {
    if (TakeIf(',')) {
      SkipSpace();
      return true;
    }
    if (!TakeIf(']')) return Expected("',' or ']'");
    in_array_ = false;
    SkipSpace();
  }
  while (unwrap_arrays_ && TakeIf('[')) {
    SkipSpace();
    in_array_ = !TakeIf(']');
    if (in_array_) return true;
    SkipSpace();
  }
  if (Peek().has_value()) return true;
  if (!input_.status().ok() || text_.size() > kMaxTextBytes) return Expected("a value");
  return false;
}

absl::Status JsonReader::ReadValue(JsonValue& value, int depth) {
  if (depth > kMaxNesting) {
    return ErrorAt(position_, absl::StrCat("nested more than ", kMaxNesting, " deep"));
  }
  if (TakeIf('{')) {
    value.kind = JsonValue::Kind::kObject;
    return ReadChildren(value, '}', depth);
  }
  if (TakeIf('[')) {
    value.kind = JsonValue::Kind::kArray;
    return ReadChildren(value, ']', depth);
  }
  if (TakeIf('"')) {
    value.kind = JsonValue::Kind::kString;
    return ReadString(value.string);
  }
  return ReadWord(value);
}

absl::Status JsonReader::ReadChildren(JsonValue& parent, char closer, int depth) {
  SkipSpace();
  if (TakeIf(closer)) return absl::OkStatus();
  do {
    SkipSpace();
    if (Peek() == closer) {
      return ErrorAt(position_, std::string("JSON allows no comma before '") + closer + "'");
    }
    JsonValue& child = parent.children.emplace_back();
    child.position = position_;
    if (parent.kind == JsonValue::Kind::kObject) {
      if (absl::Status read = ReadName(child); !read.ok()) return read;
    }
    if (absl::Status read = ReadValue(child, depth + 1); !read.ok()) return read;
    SkipSpace();
  } while (TakeIf(','));
  return TakeIf(closer) ? absl::OkStatus() : Expected(std::string("',' or '") + closer + "'");
}

absl::Status JsonReader::ReadName(JsonValue& member) {
  if (!TakeIf('"')) return Expected("a name in double quotes");
  if (absl::Status read = ReadString(member.name); !read.ok()) return read;
  SkipSpace();
  if (!TakeIf(':')) return Expected("':'");
  SkipSpace();
  return absl::OkStatus();
}

absl::Status JsonReader::ReadWord(JsonValue& value) {
  const Position start = position_;
  std::string word;
  while (IsInWord(Peek().value_or(' '))) word += Take();
  if (word.empty()) return Expected("a value");

  if (word == "true" || word == "false") {
    value.kind = JsonValue::Kind::kBoolean;
  } else if (IsJsonNumber(word)) {
    value.kind = JsonValue::Kind::kNumber;
    value.string = std::move(word);
  } else if (word != "null") {
    return ErrorAt(start, absl::StrCat(word.substr(0, 40), " is not a JSON value; text goes in ",
                                       "double quotes, and a file's name after @"));
  }
  return absl::OkStatus();
}

absl::Status JsonReader::ReadString(std::string& string) {
  while (!TakeIf('"')) {
    const Position start = position_;
    if (static_cast<unsigned char>(Peek().value_or('\0')) < ' ') return Expected("a closing '\"'");
    if (TakeIf('\\')) {
      if (absl::Status read = ReadEscape(string); !read.ok()) return read;
    } else if (!ReadCharacter(string)) {
      return ErrorAt(start, "this is not UTF-8; save the text as UTF-8");
    }
  }
  return absl::OkStatus();
}

absl::Status JsonReader::ReadEscape(std::string& string) {
  constexpr std::string_view kLetters = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  if (const size_t i = kLetters.find(Peek().value_or(' ')); i != std::string_view::npos) {
    Take();
    string += kMeanings[i];
    return absl::OkStatus();
  }
  if (Peek() != 'u') return Expected("an escape, such as \\\\ for a backslash");

  const Position start = position_;
  std::optional<char32_t> c = ReadCodeUnit();
  if (!c.has_value()) return Expected("four hexadecimal digits");
  if (*c >= 0xd800 && *c <= 0xdfff) {
    const char32_t low = *c < 0xdc00 && TakeIf('\\') ? ReadCodeUnit().value_or(0) : 0;
    if (low < 0xdc00 || low > 0xdfff) return ErrorAt(start, "this is half of a surrogate pair");
    c = 0x10000 + ((*c - 0xd800) << 10) + (low - 0xdc00);
  }
  AppendUtf8(*c, string);
  return absl::OkStatus();
}

// "uXXXX".
std::optional<char32_t> JsonReader::ReadCodeUnit() {
  if (!TakeIf('u')) return std::nullopt;
  char digits[4];
  for (char& digit : digits) {
    if (!absl::ascii_isxdigit(Peek().value_or(' '))) return std::nullopt;
    digit = Take();
  }
  uint32_t unit = 0;
  std::from_chars(std::begin(digits), std::end(digits), unit, 16);
  return unit;
}

// False if its bytes do not have the shape of UTF-8. There must be at least one.
bool JsonReader::ReadCharacter(std::string& string) {
  string += Take();
  const int length = std::countl_one(static_cast<unsigned char>(string.back()));
  if (length == 1 || length > 4) return false;
  for (int i = 1; i < length; ++i) {
    if (!IsContinuation(Peek().value_or(' '))) return false;
    string += Take();
  }
  return true;
}

std::optional<char> JsonReader::Peek() {
  return text_.size() > kMaxTextBytes ? std::nullopt : input_.Peek();
}

char JsonReader::Take() {
  const char byte = *input_.Peek();
  input_.Skip();
  text_ += byte;
  if (byte == '\n') {
    position_ = {.line = position_.line + 1};
  } else if (!IsContinuation(byte)) {
    ++position_.column;
  }
  return byte;
}

bool JsonReader::TakeIf(char wanted) {
  if (Peek() != wanted) return false;
  Take();
  return true;
}

void JsonReader::SkipSpace() {
  while (absl::ascii_isspace(Peek().value_or('\0'))) Take();
}

absl::Status JsonReader::Expected(const std::string& what) {
  if (text_.size() > kMaxTextBytes) {
    return ErrorAt(position_, absl::StrCat("a request has at most ", kMaxTextBytes >> 20, " MiB"));
  }
  const Position position = position_;
  const std::optional<char> next = Peek();
  if (!input_.status().ok()) return input_.status();

  std::string found = next.has_value() ? "the end of the line" : "the end";
  if (next.has_value() && next != '\n' && next != '\r') {
    std::string character;
    ReadCharacter(character);
    found = absl::StrCat("'", program::Printable(character), "'");
    if (character == "\xc2\xa0") found = "a no-break space";
    if (character == "\xef\xbb\xbf") found = "a byte-order mark";
  }
  return ErrorAt(position, absl::StrCat("expected ", what, " but found ", found));
}

}  // namespace darpc::command
