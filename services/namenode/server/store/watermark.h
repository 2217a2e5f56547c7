#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"
#include "services/namenode/common/file.h"

namespace namenode {

// A file beside the database that records how many commits have been synced. It tells a log that
// lost acknowledged commits from a log whose last record a crash cut short, which RocksDB cannot
// do. The file is not synced, so after a power cut it may be behind, but never ahead. The database
// owns it, and uses it from one thread at a time.
class Watermark {
 public:
  static constexpr std::string_view kName = "acknowledged";

  // Makes the file if there is none, and locks it against other processes.
  static absl::StatusOr<Watermark> Open(const std::filesystem::path& directory);

  uint64_t commits() const { return commits_; }
  absl::Status Raise(uint64_t commits);

 private:
  Watermark(File file, uint64_t commits) : file_(std::move(file)), commits_(commits) {}

  File file_;
  uint64_t commits_;
};

}  // namespace namenode
