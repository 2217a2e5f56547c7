#pragma once

#include <cstdio>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "services/namenode/cli/commands.h"
#include "services/namenode/cli/json.h"

namespace namenode {

// The output of a command with a result for each path. With --json it is one array, which is
// closed whatever fails.
class Results {
 public:
  explicit Results(Session& session) : session_(session) {}
  Results(const Results&) = delete;
  Results& operator=(const Results&) = delete;
  ~Results() {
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
