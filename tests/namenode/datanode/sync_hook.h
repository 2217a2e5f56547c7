#pragma once

#include <filesystem>
#include <functional>

namespace namenode::datanode_test {

// While it lives, each fsync in this process first calls `hook`, which may block, and returns an
// errno to fail with or zero to go on. Syncs of a datanode's identity are exempt, since they come
// at any time.
class SyncHook {
 public:
  explicit SyncHook(std::function<int(const std::filesystem::path& path)> hook);
  SyncHook(const SyncHook&) = delete;
  SyncHook& operator=(const SyncHook&) = delete;
  ~SyncHook();
};

}  // namespace namenode::datanode_test
