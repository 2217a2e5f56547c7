#include "services/namenode/cli/bench/workspace.h"

#include "services/namenode/cli/format.h"
#include "services/namenode/cli/walk.h"
#include "services/namenode/common/identity.h"

namespace namenode::bench {

absl::StatusOr<bool> Workspace::EnsureDirectory(const std::string& directory) {
  absl::Status made = client_.Mkdir(directory).Get().status();
  if (absl::IsAlreadyExists(made)) return false;
  if (!made.ok()) return made;
  Track(directory);
  return true;
}

absl::StatusOr<std::string> Workspace::MakeUniqueDirectory(const std::string& parent) {
  std::string path = JoinPath(parent, "bench-" + FormatId(RandomId<uint64_t>()).substr(8));
  if (absl::Status made = client_.Mkdir(path).Get().status(); !made.ok()) return made;
  Track(path);
  return path;
}

absl::Status Workspace::RemoveAll() {
  for (; !made_.empty(); made_.pop_back()) {
    absl::Status removed = client_.RemoveRecursively(made_.back()).Get();
    if (!removed.ok() && !absl::IsNotFound(removed)) return removed;
  }
  return absl::OkStatus();
}

}  // namespace namenode::bench
