#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "services/namenode/cli/local_file.h"
#include "services/namenode/common/mutex.h"

namespace namenode {

// The files that one command has written. Two remote paths can lead to one local path, as where the
// file system ignores case, and the second file must not replace the first.
struct PublishedFiles {
  Mutex mutex;
  std::set<std::pair<dev_t, ino_t>> inodes ABSL_GUARDED_BY(mutex);
};

// A local file that gets its name only when it is complete; destroying it before then leaves
// nothing. The job that downloads the file owns it.
class StagedFile {
 public:
  enum class Staging {
    kUnnamed,        // Leaves nothing even after SIGKILL. Falls back on kTemporaryName.
    kTemporaryName,  // Uses a hidden name in the same directory.
  };

  // `directory` must outlive the result. Fails if anything but a regular file has the name, so it
  // never writes through a link.
  static absl::StatusOr<std::unique_ptr<StagedFile>> Create(const LocalFile& directory,
                                                            const std::string& name,
                                                            Staging staging = Staging::kUnnamed);
  ~StagedFile();

  const LocalFile& file() const { return *file_; }

  // Syncs the file and then names it. It replaces an older file and takes its permissions, unless
  // that file is in `published`. The name survives a power cut once the directory is synced.
  absl::Status Publish(PublishedFiles& published);

 private:
  StagedFile(const LocalFile& directory, std::string name)
      : directory_(directory), name_(std::move(name)) {}

  absl::Status Open(Staging staging);
  void TakePermissionsOf(const struct stat& old) const;
  absl::Status TakeName();
  bool LinkAs(const std::string& name) const;

  const LocalFile& directory_;
  const std::string name_;
  std::string temporary_name_;  // Empty while it has none.
  std::optional<LocalFile> file_;
};

}  // namespace namenode
