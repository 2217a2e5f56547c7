#include "services/namenode/server/store/rocks_database.h"

#include <cstdarg>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rocksdb/db.h"
#include "rocksdb/env.h"
#include "rocksdb/slice_transform.h"
#include "rocksdb/write_batch.h"
#include "services/namenode/common/path.h"
#include "services/namenode/server/store/opened_into.h"
#include "services/namenode/server/store/private_files.h"
#include "services/namenode/server/store/records.h"
#include "services/namenode/server/store/watermark.h"
#include "services/namenode/server/store/zeroed_logs.h"

namespace namenode {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDatabase = "rocksdb";

absl::Status FromRocksDb(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (status.IsNoSpace()) return absl::ResourceExhaustedError(status.ToString());
  if (status.IsCorruption() || status.IsPathNotFound())
    return absl::DataLossError(status.ToString());
  return absl::InternalError(status.ToString());
}

// RocksDB's own logger writes beside the data, and fails an assertion once that disk is full. No
// log is needed, since every error, even a background error, comes back as the status of a commit.
class NoLogger final : public rocksdb::Logger {
 public:
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

rocksdb::Options OptionsWith(rocksdb::Env& env) {
  rocksdb::Options options;
  options.env = &env;
  options.create_if_missing = true;
  // Recovery stops at the first bad record. The watermark tells whether that record was the last.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kPointInTimeRecovery;
  options.write_buffer_size = 16 << 20;
  options.max_file_opening_threads = 1;  // Each thread takes address space, which may be limited.
  // An insert starts its search at the previous insert into the same directory. RocksDB gives such
  // hints only to a single writer.
  options.allow_concurrent_memtable_write = false;
  options.memtable_insert_with_hint_prefix_extractor.reset(
      rocksdb::NewCappedPrefixTransform(kNodePrefix.size() + kIdBytes));
  options.info_log = std::make_shared<NoLogger>();
  options.max_bgerror_resume_count = 0;
  return options;
}

// Returns the first entry of `directory` that passes `test`, or an empty string.
std::string FindEntry(const fs::path& directory, absl::FunctionRef<bool(const fs::path&)> test) {
  std::error_code error;
  for (fs::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    if (test(entry->path().filename())) return entry->path().filename();
  }
  return "";
}

// Each commit writes its marker and deletes the previous marker. RocksDB silently reads past a gap
// in its logs, but the marker from before the gap then remains and reveals it.
constexpr std::string_view kCommitMarkerPrefix = "last-commit";

std::string CommitMarkerKey(uint64_t commit) { return EncodeKey(kCommitMarkerPrefix, commit); }

std::string NameOfDirectory(const fs::path& directory) {
  return "the store in " + QuotePath(directory.native());
}

absl::StatusOr<Watermark> LockDirectory(const fs::path& directory) {
  if (absl::Status made = MakeDirectories(directory); !made.ok()) return made;
  const auto is_ours = [](const fs::path& name) {
    return name == kDatabase || name == Watermark::kName;
  };
  const std::string other =
      FindEntry(directory, [](const fs::path& name) { return name != "lost+found"; });
  if (!other.empty() && FindEntry(directory, is_ours).empty()) {
    return absl::FailedPreconditionError(
        absl::StrCat("it has no store, but has ", QuotePath(other), "; give an empty directory"));
  }
  return Watermark::Open(directory);
}

class RocksCursor final : public Database::Cursor {
 public:
  // With a null database, there are no records.
  explicit RocksCursor(rocksdb::DB* database) {
    rocksdb::ReadOptions once;
    once.fill_cache = false;
    record_.reset(database != nullptr ? database->NewIterator(once) : rocksdb::NewEmptyIterator());
    record_->SeekToFirst();
  }

  absl::StatusOr<bool> ReadPage(Database::Visit visit) override {
    for (int count = 0; count < kRecordsPerPage && record_->Valid(); ++count, record_->Next()) {
      const std::string_view key = record_->key().ToStringView();
      if (key.starts_with(kCommitMarkerPrefix)) continue;
      if (absl::Status taken = visit(key, record_->value().ToStringView()); !taken.ok())
        return taken;
    }
    if (!record_->status().ok()) return FromRocksDb(record_->status());
    return record_->Valid();
  }

 private:
  std::unique_ptr<rocksdb::Iterator> record_;
};

class RocksDatabase final : public Database {
 public:
  RocksDatabase(fs::path directory, Watermark watermark, const rocksdb::Env& env)
      : directory_(std::move(directory)),
        watermark_(std::move(watermark)),
        env_(rocksdb::NewCompositeEnv(WithZeroedLogs(WithPrivateFiles(env.GetFileSystem())))) {}

  // Opening the database for writes would discard whatever follows a bad record.
  absl::Status OpenForReading() {
    const auto has_data = [](const fs::path& name) {
      return name.extension() == ".log" || name.extension() == ".sst";
    };
    if (FindEntry(directory_ / kDatabase, has_data).empty()) return absl::OkStatus();
    rocksdb::Options read_only = OptionsWith(*env_);
    read_only.create_if_missing = false;
    return FromRocksDb(
        rocksdb::DB::OpenForReadOnly(read_only, directory_ / kDatabase, OpenedInto(database_)));
  }

  std::string name() const override { return NameOfDirectory(directory_); }
  bool IsHeld() const override { return true; }

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) override {
    if (database_ == nullptr) return std::nullopt;
    std::string value;
    const rocksdb::Status status = database_->Get({}, key, &value);
    if (status.IsNotFound()) return std::nullopt;
    if (!status.ok()) return FromRocksDb(status);
    return value;
  }

  absl::StatusOr<std::unique_ptr<Cursor>> Snapshot() const override {
    return std::make_unique<RocksCursor>(database_.get());
  }

  absl::Status CheckCommits(uint64_t last) override {
    if (last < watermark_.commits()) {
      return absl::DataLossError(
          absl::StrCat(watermark_.commits(), " commits were acknowledged, but it has only ", last,
                       "; restore a copy, or remove the file `", std::string(Watermark::kName),
                       "` to go on with what is left, as with an older copy"));
    }
    if (database_ == nullptr) return absl::OkStatus();
    const std::unique_ptr<rocksdb::Iterator> marker(database_->NewIterator({}));
    for (marker->Seek(kCommitMarkerPrefix);
         marker->Valid() && marker->key().starts_with(kCommitMarkerPrefix); marker->Next()) {
      const uint64_t commit =
          DecodeId(marker->key().ToStringView().substr(kCommitMarkerPrefix.size()));
      if (commit == last) continue;
      return absl::DataLossError(absl::StrCat("it has lost commits after number ", commit,
                                              ", though it has number ", last, "; restore a copy"));
    }
    return FromRocksDb(marker->status());
  }

  absl::Status Commit(const Batch& batch, uint64_t number) override {
    if (!is_writable_) {
      if (absl::Status opened = OpenForWriting(); !opened.ok()) return opened;
    }
    rocksdb::WriteBatch writes;
    for (const auto& [key, value] : batch) value ? writes.Put(key, *value) : writes.Delete(key);
    writes.SingleDelete(CommitMarkerKey(number - 1));  // SingleDelete leaves no tombstone.
    writes.Put(CommitMarkerKey(number), {});
    rocksdb::WriteOptions synced;
    synced.sync = true;
    const rocksdb::Status status = database_->Write(synced, &writes);
    if (status.ok()) watermark_.Raise(number).IgnoreError();  // The commit is durable anyway.
    return FromRocksDb(status);
  }

 private:
  absl::Status OpenForWriting() {
    database_.reset();
    absl::Status status = MakeDirectories(directory_ / kDatabase);
    if (status.ok()) {
      status = FromRocksDb(
          rocksdb::DB::Open(OptionsWith(*env_), directory_ / kDatabase, OpenedInto(database_)));
    }
    if (status.ok()) status = SyncDirectory(directory_);
    is_writable_ = status.ok();
    return status;
  }

  const fs::path directory_;
  Watermark watermark_;
  const std::unique_ptr<rocksdb::Env> env_;
  std::unique_ptr<rocksdb::DB> database_;  // Null until a new database has its first commit.
  bool is_writable_ = false;
};

}  // namespace

bool HasRocksDatabase(const fs::path& directory) {
  std::error_code ignored;
  return fs::is_directory(directory / kDatabase, ignored);
}

absl::StatusOr<std::unique_ptr<Database>> OpenRocksDatabase(const fs::path& directory,
                                                            rocksdb::Env* env) {
  absl::StatusOr<Watermark> watermark = LockDirectory(directory);
  if (!watermark.ok()) return CannotOpen(NameOfDirectory(directory), watermark.status());
  auto database = std::make_unique<RocksDatabase>(directory, *std::move(watermark),
                                                  env != nullptr ? *env : *rocksdb::Env::Default());
  const absl::Status opened = database->OpenForReading();
  if (!opened.ok()) return CannotOpen(database->name(), opened);
  return database;
}

}  // namespace namenode
