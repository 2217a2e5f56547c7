#include "services/namenode/datanode/identity_file.h"

#include <fcntl.h>
#include <xxhash.h>

#include <ios>
#include <span>
#include <sstream>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "services/namenode/common/file.h"
#include "services/namenode/common/identity.h"
#include "services/namenode/common/path.h"
#include "services/namenode/datanode/durable_file.h"

namespace namenode {
namespace {

constexpr uint64_t kFormat = 2;
constexpr char kHeading[] = "darpc datanode format ";
constexpr char kIdentityName[] = "identity";

std::string Render(const DiskIdentity& identity, uint64_t format) {
  std::string text = absl::StrFormat("%s%d\nid %016x\nnamespace %016x\n", kHeading, format,
                                     Raw(identity.datanode), Raw(identity.namespace_id));
  if (format > 1) {
    absl::StrAppendFormat(&text, "run %016x\ncommit %016x\n", Raw(identity.position.run),
                          identity.position.commit);
  }
  return absl::StrFormat("%schecksum %016x\n", text, XXH3_64bits(text.data(), text.size()));
}

absl::StatusOr<DiskIdentity> ParseIdentity(const std::string& text,
                                           const std::filesystem::path& path) {
  std::istringstream words(text.starts_with(kHeading) ? text.substr(sizeof kHeading - 1) : "");
  uint64_t format = 0;
  if (words >> format && format > kFormat) {
    return absl::FailedPreconditionError(
        absl::StrCat(QuotePath(path.native()), " has format ", format, ", newer than the ", kFormat,
                     " that this program knows; use a newer datanode-rpc"));
  }
  const auto next_value = [&words] {
    std::string label;
    uint64_t value = 0;
    words >> label >> std::hex >> value;
    return value;
  };
  DiskIdentity identity = {DatanodeId{next_value()}, NamespaceId{next_value()}};
  if (format > 1) identity.position = {RunId{next_value()}, next_value()};
  if (identity.datanode != DatanodeId::kNone && text == Render(identity, format)) return identity;
  return absl::DataLossError(absl::StrCat(
      QuotePath(path.native()), " is damaged, or is not a datanode's; restore it from a copy"));
}

absl::Status CheckUnused(const std::filesystem::path& directory) {
  return ForEachName(directory, [&](const std::string& name) {
    if (name == "lost+found" || name == absl::StrCat(kIdentityName, kPartSuffix)) {
      return absl::OkStatus();
    }
    return absl::FailedPreconditionError(absl::StrCat(
        QuotePath(directory.native()), " is not a datanode's directory: it holds ", QuotePath(name),
        " but no identity file; restore that, or give an empty --data-dir"));
  });
}

}  // namespace

absl::StatusOr<DiskIdentity> ReadOrMakeIdentity(const std::filesystem::path& directory) {
  const std::filesystem::path path = directory / kIdentityName;
  const absl::StatusOr<File> file = File::Open(path, O_RDONLY | O_NONBLOCK);
  if (absl::IsNotFound(file.status())) {
    const DiskIdentity identity = {RandomId<DatanodeId>()};
    if (absl::Status unused = CheckUnused(directory); !unused.ok()) return unused;
    if (absl::Status written = WriteIdentity(directory, identity); !written.ok()) return written;
    return identity;
  }
  if (!file.ok()) return file.status();
  std::string text(4096, '\0');
  const absl::StatusOr<size_t> size = file->ReadAt(0, std::as_writable_bytes(std::span(text)));
  if (!size.ok()) return size.status();
  return ParseIdentity(text.substr(0, *size), path);
}

absl::Status WriteIdentity(const std::filesystem::path& directory, const DiskIdentity& identity) {
  const absl::Status written =
      WriteAtomically(directory / kIdentityName, Render(identity, kFormat));
  return written.ok() ? SyncDirectory(directory) : written;
}

}  // namespace namenode
