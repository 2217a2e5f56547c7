#pragma once

#include <filesystem>
#include <functional>

namespace namenode::datanode_test {

// While it lives, each fsync of this process first asks it, except those for a datanode's identity,
// which come at any time. It returns an errno to fail with, or zero to go on, and may block.
class SyncHook {
 public:
  explicit SyncHook(std::function<int(const std::filesystem::path& path)> hook);
  SyncHook(const SyncHook&) = delete;
  SyncHook& operator=(const SyncHook&) = delete;
  ~SyncHook();
};

}  // namespace namenode::datanode_test
