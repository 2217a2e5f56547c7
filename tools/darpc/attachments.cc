#include "tools/darpc/attachments.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "src/program/printable.h"
#include "src/program/text_file.h"
#include "src/program/units.h"

namespace darpc::command {
namespace {

constexpr uint64_t kLargestAttachment = uint64_t{1} << 30;

absl::Status WriteNewFile(const std::string& path, std::string_view bytes) {
  std::FILE* const file = std::fopen(path.c_str(), "wbxe");
  if (file == nullptr) return absl::ErrnoToStatus(errno, "cannot create " + program::Quoted(path));
  const bool written = bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file) == 1;
  if (std::fclose(file) == 0 && written) return absl::OkStatus();
  const int error = errno;
  std::remove(path.c_str());
  return absl::ErrnoToStatus(error, "cannot write " + program::Quoted(path));
}

}  // namespace

absl::StatusOr<Attachments> Attachments::Open(const AttachmentFlags& flags) {
  Attachments attachments;
  for (const std::string& path : flags.attach) {
    if (absl::Status status = attachments.Attach(path); !status.ok()) return status;
  }
  for (const std::string& flag : flags.receive) {
    if (absl::Status status = attachments.Receive(flag); !status.ok()) return status;
  }
  return attachments;
}

// The bytes are copied into the pool, so that a device can move them.
absl::Status Attachments::Attach(const std::string& path) {
  const absl::StatusOr<std::string> bytes = program::ReadBytes(path, kLargestAttachment);
  if (!bytes.ok()) return bytes.status();
  const absl::StatusOr<Buffer> buffer = Buffer::Allocate(bytes->size());
  if (!buffer.ok()) return buffer.status();
  std::ranges::copy(std::as_bytes(std::span(*bytes)), buffer->mutable_bytes().begin());
  list_.push_back({*buffer, Access::kRead});
  return absl::OkStatus();
}

absl::Status Attachments::Receive(const std::string& flag) {
  const size_t colon = flag.find(':');
  const absl::StatusOr<uint64_t> size = program::ParseSize(flag.substr(0, colon));
  if (!size.ok() || *size > kLargestAttachment) {
    return absl::InvalidArgumentError(
        absl::StrCat("--receive: ", program::Quoted(flag),
                     " is not SIZE or SIZE:FILE with a size of at most 1GiB"));
  }
  const absl::StatusOr<Buffer> buffer = Buffer::Allocate(*size);
  if (!buffer.ok()) return buffer.status();
  std::ranges::fill(buffer->mutable_bytes(), std::byte{0});  // The handler may not write it all.
  list_.push_back({*buffer, Access::kWrite});
  if (colon == std::string::npos) return absl::OkStatus();

  const std::string path = flag.substr(colon + 1);
  if (path == "-")
    return absl::InvalidArgumentError("--receive needs a file, since stdout has the reply");
  // The call may have effects, so a file that cannot be created is found out before it.
  if (absl::Status created = WriteNewFile(path, {}); !created.ok()) return created;
  std::remove(path.c_str());
  outputs_.push_back({path, *buffer});
  return absl::OkStatus();
}

absl::Status Attachments::Save() const {
  absl::Status status;
  for (const auto& [path, buffer] : outputs_) status.Update(WriteNewFile(path, buffer.text()));
  return status;
}

}  // namespace darpc::command
