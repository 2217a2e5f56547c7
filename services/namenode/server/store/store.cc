#include "services/namenode/server/store/store.h"

#include <cstdarg>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "rocksdb/db.h"
#include "rocksdb/env.h"
#include "rocksdb/slice_transform.h"
#include "rocksdb/write_batch.h"
#include "services/namenode/common/identity.h"
#include "services/namenode/server/store/opened_into.h"
#include "services/namenode/server/store/private_files.h"
#include "services/namenode/server/store/records.h"
#include "services/namenode/server/store/zeroed_logs.h"
#include "services/namenode/server/tree/lookup.h"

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

absl::Status OpenError(const fs::path& directory, const absl::Status& status) {
  const absl::Status reason =
      absl::IsDataLoss(status)
          ? absl::DataLossError(absl::StrCat("it is damaged: ", status.message()))
          : status;
  return Cannot("open the store in", QuotePath(directory.native()), reason);
}

}  // namespace

Store::Store(fs::path directory, Watermark watermark, IdAllocator& ids, History& history,
             const rocksdb::Env& env)
    : directory_(std::move(directory)),
      watermark_(std::move(watermark)),
      ids_(ids),
      history_(history),
      env_(rocksdb::NewCompositeEnv(WithZeroedLogs(WithPrivateFiles(env.GetFileSystem())))),
      batch_(std::make_unique<rocksdb::WriteBatch>()) {}

Store::~Store() {
  if (!writable_) return;
  StageQueuedTombstones();
  if (batch_->Count() > 0) Commit().IgnoreError();  // A failure is no worse than a crash.
}

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const fs::path& directory, Tree& tree,
                                                   IdAllocator& ids, History& history,
                                                   rocksdb::Env* env) {
  absl::StatusOr<Watermark> watermark = Lock(directory);
  if (!watermark.ok()) return OpenError(directory, watermark.status());
  std::unique_ptr<Store> store(new Store(directory, *std::move(watermark), ids, history,
                                         env != nullptr ? *env : *rocksdb::Env::Default()));
  absl::Status status = store->Load(tree);
  if (status.ok()) status = store->StartWriting(tree);
  if (!status.ok()) return OpenError(directory, status);
  return store;
}

absl::StatusOr<Watermark> Store::Lock(const fs::path& directory) {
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

// The database is opened read-only, since opening it for writes would discard whatever follows a
// bad record.
absl::Status Store::Load(Tree& tree) {
  const auto has_data = [](const fs::path& name) {
    return name.extension() == ".log" || name.extension() == ".sst";
  };
  std::unique_ptr<rocksdb::DB> database;
  if (!FindEntry(directory_ / kDatabase, has_data).empty()) {
    rocksdb::Options read_only = OptionsWith(*env_);
    read_only.create_if_missing = false;
    const rocksdb::Status status =
        rocksdb::DB::OpenForReadOnly(read_only, directory_ / kDatabase, OpenedInto(database));
    if (!status.ok()) return FromRocksDb(status);
    if (absl::Status read = ReadHeader(*database); !read.ok()) return read;
  }
  if (header_.commits() < watermark_.commits()) {
    return absl::DataLossError(absl::StrCat(
        watermark_.commits(), " commits were acknowledged, but it has only ", header_.commits(),
        "; restore a copy, or remove the file `", std::string(Watermark::kName),
        "` to go on with what is left, as with an older copy"));
  }
  return database != nullptr ? ReadRecords(*database, tree) : absl::OkStatus();
}

// A database whose first commit was cut short has neither key.
absl::Status Store::ReadHeader(rocksdb::DB& database) {
  std::string text;
  rocksdb::Status status = database.Get({}, kFormatKey, &text);
  if (status.IsNotFound()) return absl::OkStatus();
  if (!status.ok()) return FromRocksDb(status);
  if (!absl::SimpleAtoi(text, &format_) || format_ < 1) {
    return absl::DataLossError("its format is not a positive number");
  }
  if (format_ > kStoreFormat) {
    return absl::FailedPreconditionError(absl::StrCat("it has format ", format_,
                                                      ", and this version reads up to ",
                                                      kStoreFormat, "; use a newer namenode-rpc"));
  }
  status = database.Get({}, kHeaderKey, &text);
  if (!status.ok() && !status.IsNotFound()) return FromRocksDb(status);
  if (!status.ok() || !header_.ParseFromString(text) || header_.commits() == 0) {
    return absl::DataLossError("its header cannot be read");
  }
  if (header_.required_features().empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("it uses the feature ", QuotePath(header_.required_features(0)),
                   ", which this version lacks; use a newer namenode-rpc"));
}

absl::Status Store::ReadRecords(rocksdb::DB& database, Tree& tree) {
  rocksdb::ReadOptions once;
  once.fill_cache = false;
  const std::unique_ptr<rocksdb::Iterator> record(database.NewIterator(once));
  record->SeekToFirst();
  if (header_.commits() == 0) {
    return record->Valid() ? absl::DataLossError("it has records, but no format")
                           : FromRocksDb(record->status());
  }
  ids_.StartAt(header_.next_id());
  tree.root().modified_ns = header_.created_ns();
  TreeLoader loader(tree);
  for (; record->Valid(); record->Next()) {
    absl::Status read =
        ReadRecord(record->key().ToStringView(), record->value().ToStringView(), loader);
    if (!read.ok()) return read;
  }
  return record->status().ok() ? loader.Finish(header_.nodes()) : FromRocksDb(record->status());
}

absl::Status Store::ReadRecord(std::string_view key, std::string_view value, TreeLoader& loader) {
  if (key.starts_with(kNodePrefix)) return loader.Add(key, value);
  if (key.starts_with(kCommitMarkerPrefix)) return CheckCommitMarker(key, header_.commits());
  if (key.starts_with(kRunPrefix)) return RestoreRun(key, value, history_);
  if (key.starts_with(kTombstonePrefix)) {
    const absl::StatusOr<std::pair<Replica, Tombstone>> tombstone = ParseTombstone(key, value);
    if (!tombstone.ok()) return tombstone.status();
    tombstones_.push_back(*tombstone);
  }
  if (key.starts_with(kDatanodePrefix)) {
    if (!datanodes_.emplace_back().ParseFromString(std::string(value))) {
      return absl::DataLossError("the record of a datanode cannot be read");
    }
    NoteClassOf(datanodes_.back());
  }
  return absl::OkStatus();
}

absl::Status Store::StartWriting(const Tree& tree) {
  if (absl::Status made = MakeDirectories(directory_ / kDatabase); !made.ok()) return made;
  const rocksdb::Status status =
      rocksdb::DB::Open(OptionsWith(*env_), directory_ / kDatabase, OpenedInto(database_));
  if (!status.ok()) return FromRocksDb(status);
  if (header_.commits() == 0) {
    header_.set_namespace_id(Raw(RandomId<NamespaceId>()));
    header_.set_nodes(tree.directories());
    header_.set_created_ns(tree.root().modified_ns);
  }
  // Every record of format 1 is valid in format 2, so this one commit is the whole migration.
  if (format_ == 1) header_.set_format1_next_id(header_.next_id());
  if (format_ != kStoreFormat) batch_->Put(kFormatKey, absl::StrCat(kStoreFormat));
  StageNewRun();
  // The commit stores a next id that is beyond every id this run can issue before its next commit.
  if (absl::Status synced = SyncDirectory(directory_); !synced.ok()) return synced;
  return Commit();
}

void Store::StageNewRun() {
  const uint64_t first_commit = header_.commits() + 1;
  history_.RestoreFormat1(BlockId{header_.format1_next_id()});
  if (const std::optional<uint64_t> forgotten = history_.BeginRun(first_commit)) {
    batch_->Delete(RunKey(*forgotten));
  }
  batch_->Put(RunKey(first_commit), RunValue(history_.position().run));
}

void Store::Stage(const Transaction& transaction) {
  transaction.ForEachChange(
      [this](NodeId parent, std::string_view name) { batch_->Delete(NodeKey(parent, name)); },
      [this](const Node& node) {
        batch_->Put(NodeKey(node.parent->id, View(node.name)), NodeValue(node));
      });
  transaction.ForEachRemoved([this](const Node& node) {
    node.ForEachExtent([&](const Extent& extent, uint32_t length) {
      batch_->Put(TombstoneKey({extent.datanode, extent.block}),
                  TombstoneValue({length, FREE_CAUSE_REMOVED}));
    });
  });
  for (const Datanode& datanode : transaction.datanodes()) {
    NoteClassOf(datanode);
    batch_->Put(DatanodeKey(DatanodeId{datanode.id()}), datanode.SerializeAsString());
  }
  header_.set_nodes(transaction.tree().files() + transaction.tree().directories());
}

void Store::StageDatanodeRemoval(DatanodeId datanode) { batch_->Delete(DatanodeKey(datanode)); }

void Store::StageQueuedTombstones() {
  for (const auto& [replica, tombstone] : tombstone_queue_.Take()) {
    const std::string key = TombstoneKey(replica);
    tombstone.has_value() ? batch_->Put(key, TombstoneValue(*tombstone)) : batch_->Delete(key);
  }
}

void Store::NoteClassOf(const Datanode& datanode) {
  if (datanode.storage_class() == STORAGE_CLASS_DISK) header_.set_has_had_disk(true);
}

absl::Status Store::Commit() {
  StageQueuedTombstones();
  batch_->SingleDelete(CommitMarkerKey(header_.commits()));  // SingleDelete leaves no tombstone.
  header_.set_commits(header_.commits() + 1);
  batch_->Put(CommitMarkerKey(header_.commits()), {});
  header_.set_next_id(ids_.NextIdAfterRestart());
  batch_->Put(kHeaderKey, header_.SerializeAsString());
  rocksdb::WriteOptions synced;
  synced.sync = true;
  const rocksdb::Status status = database_->Write(synced, batch_.get());
  batch_->Clear();
  writable_ = status.ok();
  if (!status.ok()) return FromRocksDb(status);
  history_.Advance(header_.commits());
  watermark_.Raise(header_.commits()).IgnoreError();  // The commit is durable anyway.
  return absl::OkStatus();
}

}  // namespace namenode
