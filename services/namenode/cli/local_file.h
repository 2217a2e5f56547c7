#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace namenode {

// As a local path, this means stdin or stdout.
inline constexpr std::string_view kStandardStream = "-";

// Returns the descriptor that "-", "/dev/stdin", "/dev/fd/7" or the like stands for. `flags` is
// O_RDONLY or O_WRONLY, and decides which stream "-" is.
std::optional<int> DescriptorNamed(const std::string& path, int flags);

// Owns the descriptor of a local file, directory or pipe, and names it in errors. It is move-only.
// Its methods block, and any thread may call them.
class LocalFile {
 public:
  // Works like openat(2). `path` is the name for messages. A new file gets the mode 0666, less the
  // umask.
  static absl::StatusOr<LocalFile> Open(int directory, const std::string& name, int flags,
                                        std::string path);

  // Duplicates a descriptor that the program was started with, such as stdin.
  static absl::StatusOr<LocalFile> Inherited(int fd, std::string path);

  // Opens a file that the user named. For a path such as /dev/stdin it is the inherited descriptor.
  static absl::StatusOr<LocalFile> OpenOperand(const std::string& path, int flags);

  // Takes ownership of `fd`.
  LocalFile(int fd, std::string path) : fd_(fd), path_(std::move(path)) {}
  LocalFile(LocalFile&& other) noexcept
      : fd_(std::exchange(other.fd_, -1)), path_(std::move(other.path_)) {}
  LocalFile& operator=(LocalFile&&) = delete;
  ~LocalFile();

  int fd() const { return fd_; }
  const std::string& path() const { return path_; }

  // Returns the number of bytes read, which is zero at the end.
  absl::StatusOr<size_t> Read(std::span<char> into) const;

  absl::Status Write(std::string_view bytes) const;

  // Makes a directory's entries survive a power cut.
  absl::Status SyncEntries() const;

 private:
  int fd_;
  std::string path_;
};

}  // namespace namenode
