// Local files, with errors that name them.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace namenode {

// What a store makes is for its owner alone.
inline constexpr mode_t kFileMode = 0600;
inline constexpr mode_t kDirectoryMode = 0700;

// "`what` PATH: REASON". A full disk is RESOURCE_EXHAUSTED, and a missing file NOT_FOUND.
absl::Status FileError(std::string_view what, const std::filesystem::path& path, int error);

// The REASON of a `FileError`.
std::string ReasonOf(const absl::Status& file_error);

// An open descriptor. Move-only. Its methods block.
class File {
 public:
  // `flags` as for open(2). A new file gets `kFileMode`.
  static absl::StatusOr<File> Open(const std::filesystem::path& path, int flags);

  File(File&& other) noexcept : fd_(std::exchange(other.fd_, -1)), path_(std::move(other.path_)) {}
  File& operator=(File&& other) noexcept;
  ~File();

  int fd() const { return fd_; }

  // Fills `into`, or as much of it as the file has, and returns how much that is.
  absl::StatusOr<size_t> ReadAt(uint64_t offset, std::span<std::byte> into) const;

  absl::Status WriteAt(uint64_t offset, std::string_view bytes) const;
  absl::Status Sync() const;

 private:
  File(int fd, std::filesystem::path path) : fd_(fd), path_(std::move(path)) {}

  int fd_;
  std::filesystem::path path_;
};

// Makes it and any missing parents with `kDirectoryMode`, so that they survive a power cut.
absl::Status MakeDirectories(const std::filesystem::path& path);

// Makes its entries survive a power cut.
absl::Status SyncDirectory(const std::filesystem::path& path);

}  // namespace namenode
