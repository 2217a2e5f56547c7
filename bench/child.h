#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace darpc::bench {

// The other side of a benchmark, in a process of its own that ends with this object or its parent.
class Child {
 public:
  // Forks, so `body` must not log or take any other lock. It returns the exit status.
  static absl::StatusOr<Child> Start(absl::FunctionRef<int()> body);

  // Runs this program again, with no settings from DARPC_* variables. The first argument is its
  // name.
  static absl::StatusOr<Child> StartSelf(std::vector<std::string> arguments);

  Child(Child&& other) noexcept
      : pid_(std::exchange(other.pid_, 0)), output_(std::exchange(other.output_, -1)) {}
  Child& operator=(Child&&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }

  // Returns the next line of the child's stdout, or nullopt if the child has ended.
  std::optional<std::string> ReadLine() const;

 private:
  Child(pid_t pid, int output) : pid_(pid), output_(output) {}

  pid_t pid_;
  int output_;
};

// Confines the calling thread, and those that it starts, to one CPU.
absl::Status PinTo(int cpu);

}  // namespace darpc::bench
