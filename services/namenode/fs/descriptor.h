#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace namenode {

// An open local file, directory or pipe, whose errors name it. Move-only. Its methods block.
class Descriptor {
 public:
  // As openat(2). `path` is what messages call it. A new file gets the mode 0666, less the umask.
  static absl::StatusOr<Descriptor> Open(int directory, const std::string& name, int flags,
                                         std::string path);

  // A copy of a descriptor that is open, such as stdin.
  static absl::StatusOr<Descriptor> Duplicate(int fd, std::string path);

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

 private:
  int fd_;
  std::string path_;
};

}  // namespace namenode
