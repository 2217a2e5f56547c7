// Writes JSON with nlohmann-json, which is slow to compile and so is included only by json.cc.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "nlohmann/json_fwd.hpp"

namespace darpc::program {

// Whether `bytes` is well-formed UTF-8, as a JSON string must be.
bool IsUtf8(std::string_view bytes);

// A JSON object whose members keep the order in which they were added.
class JsonObject {
 public:
  JsonObject();
  JsonObject(JsonObject&& other) noexcept;
  JsonObject& operator=(JsonObject&& other) noexcept;
  ~JsonObject();

  // If `bytes` is not UTF-8, each bad byte becomes U+FFFD and KEY_base64 holds the exact bytes.
  JsonObject& Text(std::string_view key, std::string_view bytes);

  template <std::integral Integer>
  JsonObject& Number(std::string_view key, Integer value) {
    return Set(key, std::conditional_t<std::is_signed_v<Integer>, int64_t, uint64_t>{value});
  }

  // Rounds `value` to `places` digits after the point.
  JsonObject& Decimal(std::string_view key, double value, int places = 1);

  JsonObject& Flag(std::string_view key, bool value);
  JsonObject& Null(std::string_view key);
  JsonObject& Object(std::string_view key, const JsonObject& value);
  JsonObject& Array(std::string_view key, const std::vector<JsonObject>& elements);

  // Both return one line of ASCII. `ToString` puts a space after each colon and comma.
  std::string ToString() const;
  std::string ToCompactString() const;

  // Writes `ToString()` and a newline to stdout.
  void Print() const;

 private:
  template <typename Value>
  JsonObject& Set(std::string_view key, Value value);

  std::unique_ptr<nlohmann::ordered_json> json_;
};

}  // namespace darpc::program
