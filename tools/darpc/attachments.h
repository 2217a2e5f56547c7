#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/region.h"

namespace darpc::command {

// The attachments of a call, as the user wrote them.
struct AttachmentFlags {
  std::vector<std::string> attach;   // Each is a file for the handler to read.
  std::vector<std::string> receive;  // Each is SIZE or SIZE:FILE, for the handler to write.
};

// Holds the buffers of those attachments, with the read-only buffers first.
class Attachments {
 public:
  // Reads the files to attach, and checks that the files to receive can be created.
  static absl::StatusOr<Attachments> Open(const AttachmentFlags& flags);

  std::span<const Attachment> list() const { return list_; }

  // Writes what was received. It replaces no file, and leaves no file half written.
  absl::Status Save() const;

 private:
  struct Output {
    std::string path;
    Buffer buffer;
  };

  absl::Status Attach(const std::string& path);
  absl::Status Receive(const std::string& flag);

  std::vector<Attachment> list_;
  std::vector<Output> outputs_;
};

}  // namespace darpc::command
