#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "services/namenode/cli/local_file.h"

namespace namenode {

// Opens the local directories that put reads or get writes. Each is opened by name relative to its
// parent, so no path is too long and no symbolic link is followed unless the caller allows it. It
// keeps two descriptors, however deep the tree is. Only the command's main thread calls it.
class LocalTree {
 public:
  using Directory = std::shared_ptr<const LocalFile>;
  using OpenChild =
      std::function<absl::StatusOr<LocalFile>(const LocalFile& parent, const std::string& name)>;

  LocalTree(LocalFile root, OpenChild open_child)
      : open_child_(std::move(open_child)),
        root_(std::make_shared<LocalFile>(std::move(root))),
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
