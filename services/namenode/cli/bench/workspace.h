#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/namenode/client.h"

namespace namenode::bench {

// Tracks what a benchmark has added to the namespace, so that it can remove exactly that. The
// benchmark owns it, and uses it on the main thread.
class Workspace {
 public:
  explicit Workspace(Client client) : client_(std::move(client)) {}

  const Client& client() const { return client_; }

  // Creates a directory unless it exists, and returns whether it is new. Its parent must exist.
  absl::StatusOr<bool> EnsureDirectory(const std::string& directory);

  // Creates a directory with a random name in `parent`, and returns its path.
  absl::StatusOr<std::string> MakeUniqueDirectory(const std::string& parent);

  // Records a new node, which `RemoveAll` will remove with everything below it.
  void Track(std::string path) { made_.push_back(std::move(path)); }

  absl::Status RemoveAll();

 private:
  Client client_;
  std::vector<std::string> made_;
};

}  // namespace namenode::bench
