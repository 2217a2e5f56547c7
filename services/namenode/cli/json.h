// Writes JSON, all in ASCII.
#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace namenode {

class JsonObject {
 public:
  // Where `bytes` is not UTF-8 the string has U+FFFD, and KEY_base64 follows with the exact bytes.
  JsonObject& Text(std::string_view key, std::string_view bytes);

  template <std::integral Integer>
  JsonObject& Number(std::string_view key, Integer value) {
    return Json(key, absl::StrCat(value));
  }
  JsonObject& Rate(std::string_view key, double value);
  JsonObject& Flag(std::string_view key, bool value) { return Json(key, value ? "true" : "false"); }

  // `json` is a whole value.
  JsonObject& Json(std::string_view key, std::string_view json);

  std::string ToString() const { return '{' + members_ + '}'; }
  void Print() const;

 private:
  std::string members_;
};

// An array with an element a line.
class JsonArray {
 public:
  void Add(const JsonObject& element);

  // Prints the elements that were added since last time, so that a long array takes no memory.
  void PrintSoFar();

  // What is left to print, up to the closing bracket.
  std::string ToString() const { return text_ + (empty_ ? "]" : "\n]"); }

 private:
  std::string text_ = "[";
  bool empty_ = true;
};

}  // namespace namenode
