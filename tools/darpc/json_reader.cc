#include "tools/darpc/json_reader.h"

#include <bit>
#include <cstddef>
#include <exception>
#include <iterator>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "nlohmann/json.hpp"
#include "src/program/json.h"
#include "src/program/utf8.h"

namespace darpc::command {
namespace {

constexpr size_t kMaxNesting = 100;  // Protocol Buffers has the same limit.
constexpr size_t kMaxReasonBytes = 200;
constexpr char kNotUtf8[] = "this is not UTF-8; save the text as UTF-8";

bool IsContinuation(char byte) { return (byte & 0xc0) == 0x80; }

// Cuts nlohmann-json's message down to its reason. Its position counts from the start of the
// document rather than of the input, and the token that it quotes may be megabytes long.
std::string ReasonOf(const std::exception& error, const std::string& token) {
  std::string reason = absl::StrReplaceAll(error.what(), {{"; last read: '" + token + "'", ""}});
  const size_t syntax = reason.find("syntax error");
  return reason.substr(syntax != std::string::npos ? syntax : reason.find(' ') + 1,
                       kMaxReasonBytes);
}

}  // namespace

// Feeds one document to nlohmann-json, and builds a JsonValue from the parser's events.
class JsonReader::Parser final : public nlohmann::json_sax<nlohmann::json> {
 public:
  Parser(JsonReader& reader, JsonValue& root) : reader_(reader), root_(root) {}

  absl::Status Parse() {
    if (!nlohmann::json::sax_parse(Iterator{this}, Iterator{}, this,
                                   nlohmann::json::input_format_t::json, /*strict=*/false)) {
      return error_;
    }
    // The parser finds the end of a number by reading one byte past it.
    if (root_.kind != Kind::kNumber) {
      reader_.Take();
    } else if (const char next = reader_.Peek().value_or(' ');
               absl::ascii_isalnum(next) || next == '-') {
      return reader_.SyntaxError(root_.position, "this is not a JSON number");
    }
    return absl::OkStatus();
  }

  bool null() override { return Add(Kind::kNull); }
  bool boolean(bool /*value*/) override { return Add(Kind::kBoolean); }
  bool number_integer(int64_t value) override { return Add(Kind::kNumber, absl::StrCat(value)); }
  bool number_unsigned(uint64_t value) override { return Add(Kind::kNumber, absl::StrCat(value)); }
  bool number_float(double /*value*/, const std::string& text) override {
    return Add(Kind::kNumber, text);
  }
  bool string(std::string& value) override { return Add(Kind::kString, std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }  // JSON text has no such values.
  bool start_object(size_t /*size*/) override { return Add(Kind::kObject); }
  bool start_array(size_t /*size*/) override { return Add(Kind::kArray); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }

  bool key(std::string& name) override {
    NewValue().name = std::move(name);
    token_start_.reset();
    return true;
  }

  bool parse_error(size_t /*offset*/, const std::string& token,
                   const nlohmann::json::exception& error) override {
    std::string reason = ReasonOf(error, token);
    if (absl::StrContains(reason, "ill-formed UTF-8")) reason = kNotUtf8;
    if (absl::StrContains(reason, "invalid literal")) {
      reason +=
          "; text goes in straight double quotes and a file's name after @, and JSON has no "
          "comments";
    }
    // A mistake within a string is reported where it is, and any other at the start of its token.
    const bool in_string = reason == kNotUtf8 || absl::StrContains(reason, "invalid string");
    error_ = reader_.SyntaxError(in_string ? reader_.position_ : TokenStart(), reason);
    return false;
  }

 private:
  using Kind = JsonValue::Kind;

  // A byte is taken from the reader only when the parser asks for the next byte. The reader's
  // position is therefore that of the last byte that the parser saw.
  struct Iterator {
    using iterator_category = std::input_iterator_tag;
    using value_type = char;
    using difference_type = std::ptrdiff_t;
    using pointer = const char*;
    using reference = char;

    bool operator==(const Iterator& /*end*/) const { return !parser->Peek().has_value(); }
    char operator*() const { return *parser->Peek(); }
    Iterator& operator++() {
      parser->must_take_ = true;
      return *this;
    }

    Parser* parser = nullptr;
  };

  std::optional<char> Peek() {
    if (std::exchange(must_take_, false)) reader_.Take();
    const std::optional<char> byte = reader_.Peek();
    const bool in_token = !absl::ascii_isspace(byte.value_or(' ')) && byte != ',' && byte != ':';
    if (in_token && !token_start_.has_value()) token_start_ = reader_.position_;
    return byte;
  }

  Position TokenStart() const { return token_start_.value_or(reader_.position_); }

  JsonValue& NewValue() {
    JsonValue& value = open_.empty() ? root_ : open_.back()->children.emplace_back();
    value.position = TokenStart();
    return value;
  }

  bool Add(Kind kind, std::string string = {}) {
    if (open_.size() > kMaxNesting) {
      error_ =
          reader_.ErrorAt(TokenStart(), absl::StrCat("nested more than ", kMaxNesting, " deep"));
      return false;
    }
    const bool is_member = !open_.empty() && open_.back()->kind == Kind::kObject;
    JsonValue& value = is_member ? open_.back()->children.back() : NewValue();
    value.kind = kind;
    value.string = std::move(string);
    if (kind == Kind::kObject || kind == Kind::kArray) open_.push_back(&value);
    token_start_.reset();
    return true;
  }

  bool Close() {
    open_.pop_back();
    token_start_.reset();
    return true;
  }

  JsonReader& reader_;
  JsonValue& root_;
  std::vector<JsonValue*> open_;  // The unfinished objects and arrays, outermost first.
  bool must_take_ = false;        // Whether the parser has seen the reader's next byte.
  std::optional<Position> token_start_;
  absl::Status error_;
};

absl::StatusOr<std::optional<JsonDocument>> JsonReader::Next() {
  const absl::StatusOr<bool> found = FindNext();
  if (!found.ok()) return found.status();
  if (!*found) return std::nullopt;

  text_.clear();
  JsonDocument document;
  if (absl::Status parsed = Parser(*this, document.root).Parse(); !parsed.ok()) return parsed;
  // The parser skips a byte-order mark before any document, as when two files have been joined.
  if (text_.starts_with(program::kByteOrderMark)) text_.erase(0, program::kByteOrderMark.size());
  document.text = std::exchange(text_, {});
  return document;
}

absl::Status JsonReader::ErrorAt(Position position, const std::string& problem) const {
  return absl::InvalidArgumentError(absl::StrCat(input_.name(), ", line ", position.line,
                                                 ", column ", position.column, ": ", problem));
}

// Moves to the start of the next document. Returns false if the input has no more.
absl::StatusOr<bool> JsonReader::FindNext() {
  SkipSpace();
  if (in_array_) {
    if (TakeIf(',')) return true;
    if (!TakeIf(']')) return SyntaxError(position_, "expected ',' or ']'");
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
  if (input_.status().ok() && text_.size() <= kMaxTextBytes) return false;
  return SyntaxError(position_, "expected a value");
}

// Reports `problem`, unless the real cause is the input's size, its encoding or a failed read.
absl::Status JsonReader::SyntaxError(Position position, const std::string& problem) {
  if (text_.size() > kMaxTextBytes) {
    return ErrorAt(position_, absl::StrCat("a request has at most ", kMaxTextBytes >> 20, " MiB"));
  }
  const std::optional<char> next = Peek();
  if (!input_.status().ok()) return input_.status();
  if (!next.has_value()) return ErrorAt(position, problem);
  if (next == '\0' || problem == kNotUtf8) return ErrorAt(position, kNotUtf8);
  const auto length = static_cast<size_t>(std::countl_one(static_cast<uint8_t>(*next)));
  if (length == 0) return ErrorAt(position, problem);

  // A character beyond ASCII may be invisible, or may look like a quote, so the error names it.
  std::string character(1, Take());
  while (character.size() < length && IsContinuation(Peek().value_or(' '))) character += Take();
  if (!program::IsUtf8(character)) return ErrorAt(position, kNotUtf8);
  return ErrorAt(position,
                 absl::StrFormat("found U+%04X: %s", program::CodePoint(character), problem));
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

}  // namespace darpc::command
