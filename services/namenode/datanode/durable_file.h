// Whole files that survive a power cut. All of it blocks.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace namenode {

// Ends the name of a file until it is whole.
inline constexpr char kPartSuffix[] = ".part";

// Makes or replaces the file. No crash or error leaves a part of `bytes` under that name. The name
// itself lasts once its directory is synced.
absl::Status WriteWhole(const std::filesystem::path& path, std::string_view bytes);

// Lets one sync of a directory serve all the threads that wait for one.
class GroupSync {
 public:
  // Always for the same directory. Returns after a sync that began after the call.
  absl::Status Sync(const std::filesystem::path& directory);

 private:
  std::atomic<uint64_t> last_ticket_ = 0;

  std::mutex mutex_;  // Held for the length of a sync.
  uint64_t synced_through_ = 0;
  uint64_t failed_through_ = 0;
  absl::Status failure_;
};

// It need not exist.
absl::Status RemoveFile(const std::filesystem::path& path);

// Stops at the first error, be it the directory's or that of `visit`.
absl::Status ForEachName(const std::filesystem::path& directory,
                         absl::FunctionRef<absl::Status(const std::string& name)> visit);

}  // namespace namenode
