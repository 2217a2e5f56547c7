#include "services/namenode/fs/staged_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "services/namenode/file.h"
#include "services/namenode/fs/format.h"
#include "services/namenode/fs/walk.h"
#include "services/namenode/identity.h"
#include "services/namenode/path.h"

namespace namenode {
namespace {

std::string TemporaryName() { return ".darpc-fs-" + FormatId(RandomId<uint64_t>()); }

// Without privileges, an unnamed file can be linked only through /proc.
bool CanLinkUnnamed() {
  static const bool can = access("/proc/self/fd", X_OK) == 0;
  return can;
}

const char* WhyNotReplaced(mode_t mode) {
  if (S_ISDIR(mode)) return "it is a directory";
  return S_ISLNK(mode) ? "it is a symbolic link, which get does not follow; remove it"
                       : "it is not a regular file; remove it";
}

}  // namespace

absl::StatusOr<std::unique_ptr<StagedFile>> StagedFile::Create(const Descriptor& directory,
                                                               const std::string& name,
                                                               Staging staging) {
  std::unique_ptr<StagedFile> staged(new StagedFile(directory, name));
  if (absl::Status opened = staged->Open(staging); !opened.ok()) return opened;
  return staged;
}

absl::Status StagedFile::Open(Staging staging) {
  const std::string path = JoinPath(directory_.path(), name_);
  struct stat old = {};
  replaces_ = fstatat(directory_.fd(), name_.c_str(), &old, AT_SYMLINK_NOFOLLOW) == 0;
  if (!replaces_ && errno != ENOENT) return FileError("cannot write", path, errno);
  if (replaces_ && !S_ISREG(old.st_mode)) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot write ", Show(path), ": ", WhyNotReplaced(old.st_mode)));
  }

  const mode_t mode = replaces_ ? old.st_mode & 0777 : 0666;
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
  if (replaces_) fchmod(fd, mode);  // Undoes the umask, on a file system that has permissions.
  return absl::OkStatus();
}

StagedFile::~StagedFile() {
  if (!temporary_name_.empty()) unlinkat(directory_.fd(), temporary_name_.c_str(), 0);
}

bool StagedFile::LinkAs(const std::string& name) const {
  const std::string self = absl::StrCat("/proc/self/fd/", file_->fd());
  return linkat(AT_FDCWD, self.c_str(), directory_.fd(), name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

absl::Status StagedFile::Publish() {
  const auto failure = [this] { return FileError("cannot write", file_->path(), errno); };
  if (replaces_ && fdatasync(file_->fd()) != 0) return failure();
  // A network file system tells of a full disk when a descriptor is closed.
  if (const int copy = dup(file_->fd()); copy < 0 || close(copy) != 0) return failure();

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
