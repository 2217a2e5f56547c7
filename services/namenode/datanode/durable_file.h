// Blocking helpers that write files so that they survive a power cut.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "services/namenode/common/mutex.h"

namespace namenode {

// A file's name has this suffix until the file is complete.
inline constexpr char kPartSuffix[] = ".part";

// Creates or replaces a file. No crash or error leaves partial contents under its name. The name
// itself is durable once the directory is synced.
absl::Status WriteAtomically(const std::filesystem::path& path, std::string_view bytes);

// Lets one sync of a directory serve all the threads that are waiting for it. The DataDirectory
// owns one for each shard, and any thread may call it.
class GroupSync {
 public:
  // Returns after a sync that began after this call. Always pass the same directory.
  absl::Status Sync(const std::filesystem::path& directory);

 private:
  std::atomic<uint64_t> last_ticket_ = 0;

  Mutex mutex_;  // Held for the length of a sync.
  uint64_t synced_through_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t failed_through_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
};

// Succeeds if the file does not exist.
absl::Status RemoveFile(const std::filesystem::path& path);

// Stops at the first error from the directory or from `visit`.
absl::Status ForEachName(const std::filesystem::path& directory,
                         absl::FunctionRef<absl::Status(const std::string& name)> visit);

}  // namespace namenode
