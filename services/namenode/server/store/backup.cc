#include "services/namenode/server/store/backup.h"

#include <fcntl.h>

#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "services/namenode/common/checksums.h"
#include "services/namenode/common/file.h"
#include "services/namenode/common/path.h"
#include "services/namenode/server/store/records.h"

namespace namenode {
namespace {

constexpr std::string_view kBackupHeading = "darpc namespace backup 1\n";
constexpr size_t kMaxBackupPageBytes = 64 << 20;

uint64_t ChecksumOfText(std::string_view text) { return Checksum(std::as_bytes(std::span(text))); }

class BackupCursor final : public Database::Cursor {
 public:
  explicit BackupCursor(File file) : file_(std::move(file)) {}

  // Returns fewer bytes at the end of the file.
  absl::StatusOr<std::string> Read(size_t count) {
    std::string bytes(count, '\0');
    const absl::StatusOr<size_t> read =
        file_.ReadAt(offset_, std::as_writable_bytes(std::span(bytes)));
    if (!read.ok()) return read.status();
    offset_ += *read;
    bytes.resize(*read);
    return bytes;
  }

  absl::StatusOr<bool> ReadPage(Database::Visit visit) override {
    absl::Status damaged = absl::DataLossError(
        absl::StrCat("the backup is damaged or cut short after byte ", offset_));
    const absl::StatusOr<std::string> frame = Read(2 * kIdBytes);
    if (!frame.ok()) return frame.status();
    if (frame->size() < 2 * kIdBytes || DecodeId(*frame) > kMaxBackupPageBytes) return damaged;
    const absl::StatusOr<std::string> bytes = Read(DecodeId(*frame));
    if (!bytes.ok()) return bytes.status();

    stored::BackupPage page;
    if (ChecksumOfText(*bytes) != DecodeId(frame->substr(kIdBytes)) ||
        !page.ParseFromString(*bytes) || page.number() != pages_read_++ ||
        page.keys_size() != page.values_size()) {
      return damaged;
    }
    for (int i = 0; i < page.keys_size(); ++i) {
      if (absl::Status taken = visit(page.keys(i), page.values(i)); !taken.ok()) return taken;
    }
    return !page.is_last();
  }

 private:
  const File file_;
  uint64_t offset_ = 0;
  uint64_t pages_read_ = 0;
};

}  // namespace

absl::StatusOr<bool> BackupWriter::WritePiece(std::string& data) {
  stored::BackupPage page;
  absl::StatusOr<bool> more = records_->ReadPage([&](std::string_view key, std::string_view value) {
    page.add_keys()->assign(key);
    page.add_values()->assign(value);
    return absl::OkStatus();
  });
  if (!more.ok()) return more;
  if (pieces_written_ == 0) data += kBackupHeading;
  page.set_number(pieces_written_++);
  page.set_is_last(!*more);
  const std::string bytes = page.SerializeAsString();
  absl::StrAppend(&data, EncodeKey("", bytes.size()), EncodeKey("", ChecksumOfText(bytes)), bytes);
  return more;
}

absl::StatusOr<std::unique_ptr<Database::Cursor>> OpenBackup(const std::filesystem::path& path) {
  absl::StatusOr<File> file = File::Open(path, O_RDONLY);
  if (!file.ok()) return file.status();
  auto cursor = std::make_unique<BackupCursor>(*std::move(file));
  const absl::StatusOr<std::string> heading = cursor->Read(kBackupHeading.size());
  if (!heading.ok()) return heading.status();
  if (*heading == kBackupHeading) return cursor;
  return absl::FailedPreconditionError(QuotePath(path.native()) +
                                       " is not from darpc-fs backup, or is from a newer release");
}

absl::Status CopyRecords(Database::Cursor& source, Database& target,
                         absl::FunctionRef<void(uint64_t records)> progress) {
  const absl::StatusOr<StoreHeader> present = StoreHeader::Read(target);
  if (!present.ok()) return CannotOpen(target.name(), present.status());
  if (present->format != 0) {
    return absl::FailedPreconditionError(
        target.name() + " already has a namespace; give an empty directory or database");
  }
  Database::Batch batch;
  stored::Header header;
  absl::Status read = source.ReadAll([&](std::string_view key, std::string_view value) {
    batch.push_back({std::string(key), std::string(value)});
    if (key == kHeaderKey) header.ParseFromString(*batch.back().value);
    if (batch.size() % Database::Cursor::kRecordsPerPage == 0) progress(batch.size());
    return absl::OkStatus();
  });
  if (!read.ok()) return read;
  if (header.commits() == 0) return absl::FailedPreconditionError("the source has no namespace");
  progress(batch.size());
  return target.Commit(batch, header.commits());
}

}  // namespace namenode
