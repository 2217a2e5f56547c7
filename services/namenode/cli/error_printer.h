#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"

namespace namenode {

// Prints a command's errors, and states only once a cause that many files share, such as a full
// disk or a dead datanode. It recognises such errors by their form, `cannot VERB "PATH": CAUSE`.
// The Session owns it, and calls it on the main thread.
class ErrorPrinter {
 public:
  using Print = std::function<void(const absl::Status& error)>;

  explicit ErrorPrinter(Print print) : print_(std::move(print)) {}

  // Prints `error`, or only counts it if its cause has been printed. A file whose data is lost is
  // always named.
  void Add(const absl::Status& error);

  // Prints how many more paths failed for each cause, and the first few of them.
  void PrintCounts() const;

 private:
  struct Cause {
    std::string first_path;
    uint64_t repeats = 0;
    std::vector<std::string> examples = {};
  };

  Print print_;
  std::map<std::string, Cause> causes_;
};

}  // namespace namenode
