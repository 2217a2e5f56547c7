#include "services/namenode/common/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "services/namenode/common/path.h"

namespace namenode {
namespace {

absl::StatusCode CodeOf(int error) {
  switch (error) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
    case EMFILE:
      return absl::StatusCode::kResourceExhausted;
    case ENOENT:
      return absl::StatusCode::kNotFound;
    case EEXIST:
      return absl::StatusCode::kAlreadyExists;
    case EACCES:
    case EPERM:
      return absl::StatusCode::kPermissionDenied;
    case EIO:
      return absl::StatusCode::kInternal;
    default:
      return absl::StatusCode::kFailedPrecondition;
  }
}

}  // namespace

absl::Status FileError(std::string_view what, const std::filesystem::path& path, int error) {
  return {CodeOf(error), absl::StrCat(std::string(what), " ", QuotePath(path.native()), ": ",
                                      std::generic_category().message(error))};
}

std::string ReasonOf(const absl::Status& file_error) {
  const std::string text(file_error.message());
  return text.substr(text.rfind(": ") + 2);
}

absl::StatusOr<File> File::Open(const std::filesystem::path& path, int flags) {
  const int fd = open(path.c_str(), flags | O_CLOEXEC, kFileMode);
  if (fd < 0) return FileError("cannot open", path, errno);
  return File(fd, path);
}

File& File::operator=(File&& other) noexcept {
  std::swap(fd_, other.fd_);
  path_.swap(other.path_);
  return *this;
}

File::~File() {
  if (fd_ >= 0) close(fd_);
}

absl::StatusOr<size_t> File::ReadAt(uint64_t offset, std::span<std::byte> into) const {
  size_t done = 0;
  while (done < into.size()) {
    const ssize_t count =
        pread(fd_, into.data() + done, into.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return FileError("cannot read", path_, errno);
    if (count > 0) done += count;
  }
  return done;
}

absl::Status File::WriteAt(uint64_t offset, std::string_view bytes) const {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        pwrite(fd_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) return FileError("cannot write", path_, errno);
    if (count > 0) done += count;
  }
  return absl::OkStatus();
}

absl::Status File::Sync() const {
  return fsync(fd_) == 0 ? absl::OkStatus() : FileError("cannot sync", path_, errno);
}

absl::StatusOr<bool> File::TryLock() const {
  if (flock(fd_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  return FileError("cannot lock", path_, errno);
}

absl::Status MakeDirectories(const std::filesystem::path& path) {
  std::filesystem::path made = path.is_absolute() ? "" : ".";
  for (const std::filesystem::path& name : path) {
    const std::filesystem::path parent = made;
    made /= name;
    std::error_code ignored;
    if (std::filesystem::is_directory(made, ignored)) continue;
    if (mkdir(made.c_str(), kDirectoryMode) != 0) {
      return FileError("cannot make the directory", made, errno);
    }
    if (absl::Status synced = SyncDirectory(parent); !synced.ok()) return synced;
  }
  return absl::OkStatus();
}

absl::Status SyncDirectory(const std::filesystem::path& path) {
  const absl::StatusOr<File> directory = File::Open(path, O_RDONLY | O_DIRECTORY);
  return directory.ok() ? directory->Sync() : directory.status();
}

}  // namespace namenode
