#include "services/namenode/fs/target_tree.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "services/namenode/file.h"
#include "services/namenode/fs/walk.h"
#include "services/namenode/path.h"

namespace namenode {
namespace {

absl::StatusOr<TargetTree::Directory> EnterChild(const Descriptor& parent,
                                                 const std::string& name) {
  constexpr int kFlags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  std::string path = JoinPath(parent.path(), name);
  int fd = openat(parent.fd(), name.c_str(), kFlags);
  if (fd < 0 && errno == ENOENT &&
      (mkdirat(parent.fd(), name.c_str(), 0777) == 0 || errno == EEXIST)) {
    fd = openat(parent.fd(), name.c_str(), kFlags);
  }
  if (fd >= 0) return std::make_shared<const Descriptor>(fd, std::move(path));
  if (errno != ENOTDIR) return FileError("cannot make the directory", path, errno);
  struct stat node = {};
  fstatat(parent.fd(), name.c_str(), &node, AT_SYMLINK_NOFOLLOW);
  return absl::FailedPreconditionError(
      "cannot make the directory " + Show(path) +
      (S_ISLNK(node.st_mode) ? ": it is a symbolic link, which get does not follow; remove it"
                             : ": a file is there; remove it"));
}

}  // namespace

absl::StatusOr<TargetTree::Directory> TargetTree::Enter(const std::string& below) {
  if (below == last_below_) return last_;
  const bool onward = below.starts_with(last_below_ + '/');
  Directory directory = onward ? last_ : root_;
  for (size_t start = onward ? last_below_.size() + 1 : 0; start < below.size();) {
    const size_t end = std::min(below.find('/', start), below.size());
    absl::StatusOr<Directory> child = EnterChild(*directory, below.substr(start, end - start));
    if (!child.ok()) return child;
    directory = *std::move(child);
    start = end + 1;
  }
  last_below_ = below;
  return last_ = directory;
}

}  // namespace namenode
