#pragma once

#include <cstdio>
#include <utility>

#include "src/program/json.h"

namespace namenode {

using ::darpc::program::JsonObject;

// Prints a JSON array one element a line as the elements come, so a long array takes no memory.
class JsonArrayPrinter {
 public:
  void Add(const JsonObject& element) {
    std::printf("%s\n  %s", std::exchange(empty_, false) ? "[" : ",", element.ToString().c_str());
  }

  // Prints the closing bracket, without a newline.
  void Close() const { std::fputs(empty_ ? "[]" : "\n]", stdout); }

 private:
  bool empty_ = true;
};

}  // namespace namenode
