#include "services/namenode/cli/local_file.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "services/namenode/common/file.h"
#include "services/namenode/common/path.h"

namespace namenode {
namespace {

// After a failed read or write, waits if needed and returns whether to retry. An inherited stream
// may be non-blocking.
bool AwaitRetry(int fd, short event) {
  if (errno != EAGAIN) return errno == EINTR;
  pollfd wanted = {.fd = fd, .events = event, .revents = 0};
  return poll(&wanted, 1, -1) >= 0 || errno == EINTR;
}

}  // namespace

std::optional<int> DescriptorNamed(const std::string& path, int flags) {
  if (path == kStandardStream) return flags == O_RDONLY ? STDIN_FILENO : STDOUT_FILENO;
  if (path == "/dev/stdin") return STDIN_FILENO;
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  absl::string_view number = path;
  const bool numbered =
      absl::ConsumePrefix(&number, "/dev/fd/") || absl::ConsumePrefix(&number, "/proc/self/fd/");
  int fd = 0;
  return numbered && absl::SimpleAtoi(number, &fd) ? std::optional(fd) : std::nullopt;
}

absl::StatusOr<LocalFile> LocalFile::Open(int directory, const std::string& name, int flags,
                                          std::string path) {
  const int fd = openat(directory, name.c_str(), flags | O_CLOEXEC | O_NOCTTY, 0666);
  if (const int error = errno; fd < 0) return FileError("cannot open", path, error);
  return LocalFile(fd, std::move(path));
}

absl::StatusOr<LocalFile> LocalFile::Inherited(int fd, std::string path) {
  // A descriptor with FD_CLOEXEC was not inherited: the program opened it, perhaps for a
  // connection.
  if (const int flags = fcntl(fd, F_GETFD); flags < 0 || (flags & FD_CLOEXEC) != 0) {
    return absl::FailedPreconditionError("cannot use " + QuotePath(path) + ": it is closed");
  }
  const int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
  if (const int error = errno; copy < 0) return FileError("cannot open", path, error);
  return LocalFile(copy, std::move(path));
}

absl::StatusOr<LocalFile> LocalFile::OpenOperand(const std::string& path, int flags) {
  const std::optional<int> fd = DescriptorNamed(path, flags);
  if (!fd) return Open(AT_FDCWD, path, flags, path);
  if (path != kStandardStream) return Inherited(*fd, path);
  return Inherited(*fd, fd == STDIN_FILENO ? "stdin" : "stdout");
}

LocalFile::~LocalFile() {
  if (fd_ >= 0) close(fd_);
}

absl::StatusOr<size_t> LocalFile::Read(std::span<char> into) const {
  for (;;) {
    const ssize_t count = read(fd_, into.data(), into.size());
    if (count >= 0) return static_cast<size_t>(count);
    if (!AwaitRetry(fd_, POLLIN)) return FileError("cannot read", path_, errno);
  }
}

absl::Status LocalFile::Write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = write(fd_, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<size_t>(count));
    } else if (!AwaitRetry(fd_, POLLOUT)) {
      return FileError("cannot write", path_, errno);
    }
  }
  return absl::OkStatus();
}

absl::Status LocalFile::SyncEntries() const {
  // `fd_` may have O_PATH, which fsync refuses.
  const absl::StatusOr<LocalFile> readable = Open(fd_, ".", O_RDONLY, path_);
  if (absl::IsPermissionDenied(readable.status())) {
    sync();  // Only this can sync a directory that the user may write but not read.
    return absl::OkStatus();
  }
  if (!readable.ok()) return readable.status();
  // EINVAL is from a file system that has no way to sync a directory.
  if (fsync(readable->fd()) == 0 || errno == EINVAL) return absl::OkStatus();
  return FileError("cannot sync", path_, errno);
}

}  // namespace namenode
