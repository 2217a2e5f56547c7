// Blocking operations on local files. Every error names the file.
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

// Only their owner may access the files and directories of a store.
inline constexpr mode_t kFileMode = 0600;
inline constexpr mode_t kDirectoryMode = 0700;

// Returns the error "`what` PATH: REASON". A full disk is RESOURCE_EXHAUSTED, and a missing file
// NOT_FOUND.
absl::Status FileError(std::string_view what, const std::filesystem::path& path, int error);

// Returns the REASON part of a `FileError`.
std::string ReasonOf(const absl::Status& file_error);

// Owns a file descriptor. It is move-only, and any thread may call its const methods.
class File {
 public:
  // `flags` are those of open(2). A new file gets `kFileMode`.
  static absl::StatusOr<File> Open(const std::filesystem::path& path, int flags);

  File(File&& other) noexcept : fd_(std::exchange(other.fd_, -1)), path_(std::move(other.path_)) {}
  File& operator=(File&& other) noexcept;
  ~File();

  int fd() const { return fd_; }

  // Fills `into`, stopping at the end of the file, and returns the number of bytes read.
  absl::StatusOr<size_t> ReadAt(uint64_t offset, std::span<std::byte> into) const;

  absl::Status WriteAt(uint64_t offset, std::string_view bytes) const;
  absl::Status Sync() const;
  // Takes an exclusive flock(2). Returns false if another open file holds it.
  absl::StatusOr<bool> TryLock() const;

 private:
  File(int fd, std::filesystem::path path) : fd_(fd), path_(std::move(path)) {}

  int fd_;
  std::filesystem::path path_;
};

// Durably creates `path` and any missing parents, with `kDirectoryMode`.
absl::Status MakeDirectories(const std::filesystem::path& path);

// Makes the directory's entries survive a power cut.
absl::Status SyncDirectory(const std::filesystem::path& path);

}  // namespace namenode
