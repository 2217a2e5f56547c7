#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"
#include "services/namenode/common/file.h"

namespace namenode {

// A file beside the database that says how many commits have been synced. RocksDB cannot tell a
// last record that a crash cut short from a log that has lost its end to damage; this can. It is
// not synced itself, so after a power cut it may be behind, and is never ahead.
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
