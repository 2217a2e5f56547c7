#include "services/namenode/cli/staged_file.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "services/namenode/cli/format.h"
#include "services/namenode/cli/walk.h"
#include "services/namenode/common/file.h"
#include "services/namenode/common/identity.h"
#include "services/namenode/common/path.h"

namespace namenode {
namespace {

std::string TemporaryName() { return ".darpc-fs-" + FormatId(RandomId<uint64_t>()); }

// Without privileges, an unnamed file can be linked only through /proc.
bool CanLinkUnnamed() {
  static const bool can = access("/proc/self/fd", X_OK) == 0;
  return can;
}

// The mode alone could open a file to more users, since with an ACL its group bits are only a mask.
void CopyAcl(const std::string& from, int to) {
  constexpr char kAttribute[] = "system.posix_acl_access";
  std::string acl(XATTR_SIZE_MAX, '\0');
  const ssize_t size = lgetxattr(from.c_str(), kAttribute, acl.data(), acl.size());
  if (size > 0) {
    fsetxattr(to, kAttribute, acl.data(), static_cast<size_t>(size), /*flags=*/0);
  } else {
    fremovexattr(to, kAttribute);  // It may have inherited one from its directory.
  }
}

const char* WhyNotReplaced(mode_t mode) {
  if (S_ISDIR(mode)) return "it is a directory";
  return S_ISLNK(mode) ? "it is a symbolic link, which get does not follow; remove it"
                       : "it is not a regular file; remove it";
}

}  // namespace

absl::StatusOr<std::unique_ptr<StagedFile>> StagedFile::Create(const LocalFile& directory,
                                                               const std::string& name,
                                                               Staging staging) {
  std::unique_ptr<StagedFile> staged(new StagedFile(directory, name));
  if (absl::Status opened = staged->Open(staging); !opened.ok()) return opened;
  return staged;
}

absl::Status StagedFile::Open(Staging staging) {
  const std::string path = JoinPath(directory_.path(), name_);
  struct stat old = {};
  const bool replaces = fstatat(directory_.fd(), name_.c_str(), &old, AT_SYMLINK_NOFOLLOW) == 0;
  if (!replaces && errno != ENOENT) return FileError("cannot write", path, errno);
  if (replaces && !S_ISREG(old.st_mode)) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot write ", QuotePath(path), ": ", WhyNotReplaced(old.st_mode)));
  }

  const mode_t mode = replaces ? 0600 : 0666;
  int fd = -1;
  if (staging == Staging::kUnnamed && CanLinkUnnamed()) {
    fd = openat(directory_.fd(), ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  }
  if (fd < 0) {
    std::string name = TemporaryName();
    fd = openat(directory_.fd(), name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    if (fd < 0) return FileError("cannot write", path, errno);
    temporary_name_ = std::move(name);
  }
  file_.emplace(fd, path);
  if (replaces) TakePermissionsOf(old);
  return absl::OkStatus();
}

// Failures are ignored, since a file system may have no owners or permissions.
void StagedFile::TakePermissionsOf(const struct stat& old) const {
  const int fd = file_->fd();
  const bool same_group = fchown(fd, old.st_uid, old.st_gid) == 0 ||
                          fchown(fd, static_cast<uid_t>(-1), old.st_gid) == 0;
  CopyAcl(absl::StrCat("/proc/self/fd/", directory_.fd(), "/", name_), fd);
  // Another group gets no more than everybody had.
  const mode_t for_group = same_group ? S_IRWXG : (old.st_mode & S_IRWXO) << 3;
  fchmod(fd, old.st_mode & (S_IRWXU | for_group | S_IRWXO));
}

StagedFile::~StagedFile() {
  if (!temporary_name_.empty()) unlinkat(directory_.fd(), temporary_name_.c_str(), 0);
}

bool StagedFile::LinkAs(const std::string& name) const {
  const std::string self = absl::StrCat("/proc/self/fd/", file_->fd());
  return linkat(AT_FDCWD, self.c_str(), directory_.fd(), name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

absl::Status StagedFile::Publish(PublishedFiles& published) {
  const auto failure = [this] { return FileError("cannot write", file_->path(), errno); };
  if (fsync(file_->fd()) != 0) return failure();

  const MutexLock lock(published.mutex);
  struct stat node = {};
  if (fstatat(directory_.fd(), name_.c_str(), &node, AT_SYMLINK_NOFOLLOW) == 0 &&
      published.inodes.contains({node.st_dev, node.st_ino})) {
    return absl::AlreadyExistsError(
        absl::StrCat("cannot write ", QuotePath(file_->path()),
                     ": this command has just written another file there, as happens where the "
                     "file system ignores case; get it under another name"));
  }
  if (absl::Status named = TakeName(); !named.ok()) return named;
  if (fstat(file_->fd(), &node) != 0) return failure();
  published.inodes.emplace(node.st_dev, node.st_ino);
  return absl::OkStatus();
}

absl::Status StagedFile::TakeName() {
  const auto failure = [this] { return FileError("cannot write", file_->path(), errno); };
  if (temporary_name_.empty()) {
    if (LinkAs(name_)) return absl::OkStatus();
    if (errno != EEXIST) return failure();
    std::string name = TemporaryName();  // Only a rename can replace.
    if (!LinkAs(name)) return failure();
    temporary_name_ = std::move(name);
  }
  if (renameat(directory_.fd(), temporary_name_.c_str(), directory_.fd(), name_.c_str()) != 0) {
    return failure();
  }
  temporary_name_.clear();
  return absl::OkStatus();
}

}  // namespace namenode
