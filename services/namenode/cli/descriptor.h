#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace namenode {

// In place of a local path: stdin or stdout.
inline constexpr std::string_view kStandardStream = "-";

// The descriptor that "-", "/dev/stdin", "/dev/fd/7" or the like stands for. `flags` are O_RDONLY
// or O_WRONLY, and tell which stream "-" is.
std::optional<int> DescriptorNamed(const std::string& path, int flags);

// An open local file, directory or pipe, whose errors name it. Move-only. Its methods block.
class Descriptor {
 public:
  // As openat(2). `path` is what messages call it. A new file gets the mode 0666, less the umask.
  static absl::StatusOr<Descriptor> Open(int directory, const std::string& name, int flags,
                                         std::string path);

  // A copy of a descriptor that the program was started with, such as stdin.
  static absl::StatusOr<Descriptor> Inherited(int fd, std::string path);

  // Opens a file that the user named. For a path such as /dev/stdin it is the inherited descriptor.
  static absl::StatusOr<Descriptor> OpenOperand(const std::string& path, int flags);

  // Takes `fd` over.
  Descriptor(int fd, std::string path) : fd_(fd), path_(std::move(path)) {}
  Descriptor(Descriptor&& other) noexcept
      : fd_(std::exchange(other.fd_, -1)), path_(std::move(other.path_)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor();

  int fd() const { return fd_; }
  const std::string& path() const { return path_; }

  // The next bytes, and none at the end.
  absl::StatusOr<size_t> Read(std::span<char> into) const;

  absl::Status Write(std::string_view bytes) const;

  // Of a directory: makes its entries survive a power cut.
  absl::Status SyncEntries() const;

 private:
  int fd_;
  std::string path_;
};

}  // namespace namenode
