#include "tests/namenode/datanode/sync_hook.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <system_error>
#include <utility>

namespace namenode::datanode_test {
namespace {

std::shared_mutex hook_mutex;
std::function<int(const std::filesystem::path&)> sync_hook;

int AskHook(int fd) {
  const std::shared_lock lock(hook_mutex);
  if (!sync_hook) return 0;
  const auto path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd));
  std::error_code not_a_directory;
  if (path.stem() == "identity" || exists(path / "identity", not_a_directory)) return 0;
  return sync_hook(path);
}

}  // namespace

SyncHook::SyncHook(std::function<int(const std::filesystem::path& path)> hook) {
  const std::lock_guard lock(hook_mutex);
  sync_hook = std::move(hook);
}

SyncHook::~SyncHook() {
  const std::lock_guard lock(hook_mutex);
  sync_hook = nullptr;
}

}  // namespace namenode::datanode_test

// Replaces the C library's fsync.
extern "C" int fsync(int fd) {
  const int error = namenode::datanode_test::AskHook(fd);
  if (error == 0) return static_cast<int>(syscall(SYS_fsync, fd));
  errno = error;
  return -1;
}
