#include "services/namenode/cli/json.h"

#include <array>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"

namespace namenode {
namespace {

constexpr uint32_t kReplacementCharacter = 0xfffd;

// Takes a character off `text`, or one byte if that starts no well-formed character.
std::optional<uint32_t> TakeCharacter(std::string_view& text) {
  constexpr std::array<uint32_t, 4> kLeast = {0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  const size_t more = lead >= 0xf0 ? 3 : (lead >= 0xe0 ? 2 : 1);
  if (lead < 0xc0 || lead > 0xf4 || text.size() < more) return std::nullopt;
  uint32_t code = lead & (0x3fU >> more);
  for (const char byte : text.substr(0, more)) {
    if ((static_cast<uint8_t>(byte) & 0xc0) != 0x80) return std::nullopt;
    code = code << 6 | (static_cast<uint8_t>(byte) & 0x3fU);
  }
  if (code < kLeast[more] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) {
    return std::nullopt;
  }
  text.remove_prefix(more);
  return code;
}

void AppendEscaped(uint32_t code, std::string& json) {
  if (code > 0xffff) {
    absl::StrAppendFormat(&json, "\\u%04x\\u%04x", 0xd800 + ((code - 0x10000) >> 10),
                          0xdc00 + (code & 0x3ff));
  } else if (code < ' ' || code > '~') {
    absl::StrAppendFormat(&json, "\\u%04x", code);
  } else {
    if (code == '"' || code == '\\') json += '\\';
    json += static_cast<char>(code);
  }
}

}  // namespace

JsonObject& JsonObject::Text(std::string_view key, std::string_view bytes) {
  std::string json = "\"";
  bool exact = true;
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::optional<uint32_t> code = TakeCharacter(rest);
    exact &= code.has_value();
    AppendEscaped(code.value_or(kReplacementCharacter), json);
  }
  Json(key, json + '"');
  if (exact) return *this;
  return Text(std::string(key) + "_base64", absl::Base64Escape(std::string(bytes)));
}

JsonObject& JsonObject::Rate(std::string_view key, double value) {
  return Json(key, absl::StrFormat("%.1f", value));
}

JsonObject& JsonObject::Json(std::string_view key, std::string_view json) {
  members_.append(members_.empty() ? "\"" : ", \"").append(key).append("\": ").append(json);
  return *this;
}

void JsonObject::Print() const { std::puts(ToString().c_str()); }

void JsonArray::Add(const JsonObject& element) {
  text_.append(std::exchange(empty_, false) ? "\n  " : ",\n  ").append(element.ToString());
}

void JsonArray::PrintSoFar() {
  std::fputs(text_.c_str(), stdout);
  text_.clear();
}

}  // namespace namenode
