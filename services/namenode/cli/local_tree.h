#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "services/namenode/cli/descriptor.h"

namespace namenode {

// The local directories that put reads or get writes. Each is opened by one name in its parent, so
// no path is too long, and the kernel follows no symbolic link on the way that the caller has not
// allowed. However deep the tree is, this keeps two descriptors.
class LocalTree {
 public:
  using Directory = std::shared_ptr<const Descriptor>;
  using OpenChild =
      std::function<absl::StatusOr<Descriptor>(const Descriptor& parent, const std::string& name)>;

  LocalTree(Descriptor root, OpenChild open_child)
      : open_child_(std::move(open_child)),
        root_(std::make_shared<Descriptor>(std::move(root))),
        last_(root_) {}

  // Opens a directory. `below` is its path from the root: valid names with single slashes between
  // them, or none for the root.
  absl::StatusOr<Directory> Enter(const std::string& below);

 private:
  OpenChild open_child_;
  Directory root_;
  Directory last_;
  std::string last_below_;
};

}  // namespace namenode
