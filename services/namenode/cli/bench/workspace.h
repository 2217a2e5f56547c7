#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "services/namenode/client/client.h"

namespace namenode::bench {

// Remembers what a benchmark has added to the namespace, so that it can remove just that.
class Workspace {
 public:
  explicit Workspace(Client client) : client_(std::move(client)) {}

  const Client& client() const { return client_; }

  // Makes a directory in one that exists, unless it is there. True if it is new.
  absl::StatusOr<bool> Ensure(const std::string& directory);

  // Makes a directory with a name of its own in `parent`, and returns its path.
  absl::StatusOr<std::string> MakeFresh(const std::string& parent);

  // Notes a new node. All that comes to be below it goes with it.
  void Own(std::string path) { made_.push_back(std::move(path)); }

  absl::Status RemoveAll();

 private:
  Client client_;
  std::vector<std::string> made_;
};

}  // namespace namenode::bench
