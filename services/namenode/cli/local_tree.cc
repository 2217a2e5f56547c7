#include "services/namenode/cli/local_tree.h"

#include <algorithm>

namespace namenode {

absl::StatusOr<LocalTree::Directory> LocalTree::Enter(const std::string& below) {
  if (below == last_below_) return last_;
  const bool onward = below.starts_with(last_below_ + '/');
  Directory directory = onward ? last_ : root_;
  for (size_t start = onward ? last_below_.size() + 1 : 0; start < below.size();) {
    const size_t end = std::min(below.find('/', start), below.size());
    absl::StatusOr<LocalFile> child = open_child_(*directory, below.substr(start, end - start));
    if (!child.ok()) return child.status();
    directory = std::make_shared<const LocalFile>(*std::move(child));
    start = end + 1;
  }
  last_below_ = below;
  return last_ = directory;
}

}  // namespace namenode
