#include "services/namenode/datanode/durable_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "services/namenode/common/file.h"

namespace namenode {
namespace {

absl::Status WriteAndSync(const std::filesystem::path& path, std::string_view bytes) {
  const absl::StatusOr<File> file = File::Open(path, O_WRONLY | O_CREAT | O_TRUNC);
  if (!file.ok()) return file.status();
  const absl::Status written = file->WriteAt(0, bytes);
  return written.ok() ? file->Sync() : written;
}

}  // namespace

absl::Status WriteAtomically(const std::filesystem::path& path, std::string_view bytes) {
  const std::filesystem::path part = path.native() + kPartSuffix;
  absl::Status status = WriteAndSync(part, bytes);
  if (status.ok() && std::rename(part.c_str(), path.c_str()) != 0) {
    status = FileError("cannot rename", part, errno);
  }
  if (!status.ok()) RemoveFile(part).IgnoreError();
  return status;
}

absl::Status GroupSync::Sync(const std::filesystem::path& directory) {
  const uint64_t ticket = ++last_ticket_;
  const MutexLock lock(mutex_);
  // The kernel reports a failure only once, so a retry might succeed with nothing written.
  if (ticket <= failed_through_) return failure_;
  if (ticket <= synced_through_) return absl::OkStatus();
  const uint64_t covered = last_ticket_;
  if (absl::Status synced = SyncDirectory(directory); !synced.ok()) {
    failed_through_ = last_ticket_;
    return failure_ = synced;
  }
  synced_through_ = covered;
  return absl::OkStatus();
}

absl::Status RemoveFile(const std::filesystem::path& path) {
  if (unlink(path.c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
  return FileError("cannot remove", path, errno);
}

absl::Status ForEachName(const std::filesystem::path& directory,
                         absl::FunctionRef<absl::Status(const std::string& name)> visit) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    if (absl::Status visited = visit(entry->path().filename()); !visited.ok()) return visited;
  }
  return error ? FileError("cannot list", directory, error.value()) : absl::OkStatus();
}

}  // namespace namenode
