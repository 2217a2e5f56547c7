#pragma once

#include <cstdio>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "services/namenode/cli/commands.h"
#include "services/namenode/cli/json.h"

namespace namenode {

// Prints a command's result for each path, on the main thread. With --json the results form one
// array, which is closed even after a failure.
class ResultPrinter {
 public:
  explicit ResultPrinter(Session& session) : session_(session) {}
  ResultPrinter(const ResultPrinter&) = delete;
  ResultPrinter& operator=(const ResultPrinter&) = delete;
  ~ResultPrinter() {
    if (!session_.json()) return;
    array_.Close();
    std::putchar('\n');
  }

  // Reports each failure, and goes on until the session stops.
  void ForEach(const commands::Paths& paths,
               absl::FunctionRef<absl::Status(const std::string& path)> action) {
    for (const std::string& path : paths) {
      if (!session_.stopped()) session_.Check(action(path));
    }
  }

  // Does nothing without --json.
  void Add(const JsonObject& result) {
    if (session_.json()) array_.Add(result);
  }

  // Puts an empty line between paragraphs of text. Does nothing with --json.
  void BeginParagraph() {
    if (!session_.json() && std::exchange(begun_, true)) std::putchar('\n');
  }

 private:
  Session& session_;
  JsonArrayPrinter array_;
  bool begun_ = false;
};

}  // namespace namenode
