#include "src/program/json.h"

#include <cmath>
#include <cstdio>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "nlohmann/json.hpp"
#include "src/program/utf8.h"

namespace darpc::program {

using Json = nlohmann::ordered_json;

bool IsUtf8(std::string_view bytes) {
  try {
    return !Json(bytes).dump().empty();
  } catch (const Json::type_error&) {
    return false;
  }
}

JsonObject::JsonObject() : json_(std::make_unique<Json>(Json::object())) {}
JsonObject::JsonObject(JsonObject&& other) noexcept = default;
JsonObject& JsonObject::operator=(JsonObject&& other) noexcept = default;
JsonObject::~JsonObject() = default;

template <typename Value>
JsonObject& JsonObject::Set(std::string_view key, Value value) {
  (*json_)[std::string(key)] = std::move(value);
  return *this;
}
template JsonObject& JsonObject::Set(std::string_view key, int64_t value);
template JsonObject& JsonObject::Set(std::string_view key, uint64_t value);

JsonObject& JsonObject::Text(std::string_view key, std::string_view bytes) {
  if (IsUtf8(bytes)) return Set(key, bytes);
  std::string text;
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::string_view character = FirstCharacter(rest);
    const bool valid = IsUtf8(character);
    text += valid ? character : "\ufffd";
    rest.remove_prefix(valid ? character.size() : 1);
  }
  return Set(key, text).Set(std::string(key) + "_base64", absl::Base64Escape(std::string(bytes)));
}

JsonObject& JsonObject::Decimal(std::string_view key, double value, int places) {
  const double scale = std::pow(10.0, places);
  return Set(key, std::round(value * scale) / scale);
}

JsonObject& JsonObject::Flag(std::string_view key, bool value) { return Set(key, value); }

JsonObject& JsonObject::Null(std::string_view key) { return Set(key, nullptr); }

JsonObject& JsonObject::Object(std::string_view key, const JsonObject& value) {
  return Set(key, *value.json_);
}

JsonObject& JsonObject::Array(std::string_view key, const std::vector<JsonObject>& elements) {
  Json array = Json::array();
  for (const JsonObject& element : elements) array.push_back(*element.json_);
  return Set(key, std::move(array));
}

std::string JsonObject::ToString() const {
  // Strings have their newlines escaped, so only the newlines between members are replaced.
  return absl::StrReplaceAll(json_->dump(/*indent=*/0, ' ', /*ensure_ascii=*/true),
                             {{",\n", ", "}, {"\n", ""}});
}

std::string JsonObject::ToCompactString() const {
  return json_->dump(/*indent=*/-1, ' ', /*ensure_ascii=*/true);
}

void JsonObject::Print() const { std::puts(ToString().c_str()); }

}  // namespace darpc::program
