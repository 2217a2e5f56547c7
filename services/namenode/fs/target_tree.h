#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "services/namenode/fs/descriptor.h"

namespace namenode {

// The local directories that get writes into. They are opened a name at a time, so no symbolic link
// is followed and no path is too long. However deep it goes, it keeps two descriptors.
class TargetTree {
 public:
  using Directory = std::shared_ptr<const Descriptor>;

  explicit TargetTree(Descriptor root)
      : root_(std::make_shared<Descriptor>(std::move(root))), last_(root_) {}

  // Opens a directory, and makes it if it is missing. `below` is its path from the root: valid
  // names with single slashes between them, or none for the root.
  absl::StatusOr<Directory> Enter(const std::string& below);

 private:
  Directory root_;
  Directory last_;
  std::string last_below_;
};

}  // namespace namenode
