#include "src/base/memory_limit.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "darpc/memory_limit.h"

namespace darpc::internal {
namespace {

namespace fs = std::filesystem;

// A group is also bound by its ancestors. In a container only the last of them may be visible.
size_t LeastUpFrom(fs::path group, const fs::path& mount, const char* file) {
  size_t least = SIZE_MAX;
  for (group = group.relative_path();; group = group.parent_path()) {
    if (size_t limit = 0; std::ifstream(mount / group / file) >> limit)
      least = std::min(least, limit);
    if (group.empty()) return least;
  }
}

}  // namespace

size_t ControlGroupLimit(const fs::path& root) {
  const fs::path mount = root / "sys/fs/cgroup";
  size_t least = SIZE_MAX;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // A line is "ID:CONTROLLERS:PATH". Version 2 names no controllers.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    if (fields[1].empty()) {
      least = std::min(least, LeastUpFrom(fields[2], mount, "memory.max"));
    } else if (fields[1] == "memory") {
      least = std::min(least, LeastUpFrom(fields[2], mount / "memory", "memory.limit_in_bytes"));
    }
  }
  return least;
}

}  // namespace darpc::internal

size_t darpc::MemoryLimit() {
  size_t least = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  for (const int resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit = {}; getrlimit(resource, &limit) == 0)
      least = std::min<rlim_t>(least, limit.rlim_cur);
  }
  return std::min(least, internal::ControlGroupLimit("/"));
}
