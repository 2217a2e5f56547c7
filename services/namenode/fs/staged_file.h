#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "services/namenode/fs/descriptor.h"

namespace namenode {

// A local file that gets its name only when it is whole. Dropping it before then leaves nothing.
class StagedFile {
 public:
  enum class Staging {
    kUnnamed,        // Leaves nothing even after SIGKILL. Falls back on the next where it must.
    kTemporaryName,  // A hidden one in the same directory.
  };

  // `directory` must outlive it. Fails if anything but a regular file has the name: so it never
  // writes through a link.
  static absl::StatusOr<std::unique_ptr<StagedFile>> Create(const Descriptor& directory,
                                                            const std::string& name,
                                                            Staging staging = Staging::kUnnamed);
  ~StagedFile();

  const Descriptor& file() const { return *file_; }

  // Names it. It takes the place and the permissions of an older file, once it is synced.
  absl::Status Publish();

 private:
  StagedFile(const Descriptor& directory, std::string name)
      : directory_(directory), name_(std::move(name)) {}

  absl::Status Open(Staging staging);
  bool LinkAs(const std::string& name) const;

  const Descriptor& directory_;
  const std::string name_;
  std::string temporary_name_;  // Empty while it has none.
  std::optional<Descriptor> file_;
  bool replaces_ = false;
};

}  // namespace namenode
