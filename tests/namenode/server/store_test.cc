// Tests what a store keeps, when a change becomes visible, and how the store fails.

#include <fstream>
#include <set>

#include "absl/strings/str_cat.h"
#include "rocksdb/db.h"
#include "services/namenode/server/store/opened_into.h"
#include "services/namenode/server/store/records.h"
#include "tests/namenode/server/faulty_disk.h"
#include "tests/namenode/server/fixture.h"

namespace namenode {
namespace {

namespace fs = std::filesystem;
using enum absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class StoreTest : public NameNodeFixture {
 protected:
  StoreTest() {
    options_.data_dir = scratch_.path() / "made" / "here";
    options_.env = disk_.env();
    options_.log = [this](darpc::LogLevel level, std::string_view line) {
      if (level == darpc::LogLevel::kError) failures_.Add(std::string(line));
    };
    Start();
  }
  ~StoreTest() override { Stop(); }

  void CreateMany() {
    for (int i = 0; i < 50; ++i) ASSERT_THAT(client_->Create(absl::StrCat("/", i)), Succeeds());
  }

  fs::path database() const { return options_.data_dir / "rocksdb"; }

  // Returns the largest of the database's files whose name contains `part`.
  fs::path FileWith(const std::string& part) const {
    fs::path found;
    for (const fs::directory_entry& entry : fs::directory_iterator(database())) {
      if (entry.path().filename().string().find(part) == std::string::npos) continue;
      if (found.empty() || entry.file_size() > fs::file_size(found)) found = entry;
    }
    return found;
  }

  fs::path CopyOfStore() const {
    fs::path copy = scratch_.path() / "copy";
    fs::copy(options_.data_dir, copy, fs::copy_options::recursive);
    return copy;
  }

  static void Overwrite(const fs::path& file, size_t offset) {
    std::fstream(file).seekp(static_cast<std::streamoff>(offset)) << "damage";
  }

  void ReplaceEndOfLog(size_t bytes, size_t zeros) const {
    const fs::path log = FileWith(".log");
    fs::resize_file(log, fs::file_size(log) - bytes);
    fs::resize_file(log, fs::file_size(log) + zeros);
  }

  // Leaves two logs, as a crash does while a table is being written. Returns the older log, which
  // renames /old to /new and ends in zeros.
  fs::path StopWithTwoLogs() {
    EXPECT_THAT(client_->Create("/old"), Succeeds());
    Start();
    EXPECT_THAT(client_->Rename("/old", "/new"), Succeeds());
    const fs::path copy = CopyOfStore();
    const fs::path older = FileWith(".log").filename();
    Start();
    Stop();
    fs::copy(FileWith(".log"), copy / "rocksdb");
    fs::copy(options_.data_dir / "acknowledged", copy, fs::copy_options::overwrite_existing);
    options_.data_dir = copy;
    return database() / older;
  }

  std::unique_ptr<rocksdb::DB> OpenDirectly() {
    Stop();
    std::unique_ptr<rocksdb::DB> opened;
    EXPECT_TRUE(rocksdb::DB::Open({}, database(), OpenedInto(opened)).ok());
    return opened;
  }

  template <typename Record, typename Change>
  static void Edit(rocksdb::DB& database, const std::string& key, Change change) {
    std::string value;
    Record record;
    ASSERT_TRUE(database.Get({}, key, &value).ok() && record.ParseFromString(value));
    change(record);
    ASSERT_TRUE(database.Put({}, key, record.SerializeAsString()).ok());
  }

  // Moves each block into its file's record, where formats 1 and 2 have it.
  static void MakeBlocksOld(rocksdb::DB& database) {
    std::map<std::pair<uint64_t, uint64_t>, stored::Node::Extent> extents;  // By file and offset.
    const std::unique_ptr<rocksdb::Iterator> record(database.NewIterator({}));
    for (record->SeekToFirst(); record->Valid(); record->Next()) {
      const std::string key = record->key().ToString();
      if (stored::Block block;
          key.starts_with(kBlockPrefix) && block.ParseFromString(record->value().ToString())) {
        stored::Node::Extent& extent = extents[{block.file_id(), block.offset()}];
        extent.set_block_id(DecodeId(key.substr(1)));
        extent.set_datanode_id(block.datanode_ids(0));
        extent.set_length(block.length());
        extent.set_checksum(block.checksum());
        ASSERT_TRUE(database.Delete({}, key).ok());
      } else if (key.starts_with(kNodePrefix)) {
        Edit<stored::Node>(database, key, [&](stored::Node& node) {
          node.clear_size();
          node.clear_replicas();
          for (const auto& [place, extent] : extents) {
            if (place.first == node.id()) *node.add_extents() = extent;
          }
        });
      }
    }
  }

  static void MakeFormat1(rocksdb::DB& database) {
    MakeBlocksOld(database);
    ASSERT_TRUE(database.Put({}, "format", "1").ok());
    ASSERT_TRUE(database.DeleteRange({}, database.DefaultColumnFamily(), "r", "u").ok());
    Edit<stored::Header>(database, "header", [](auto& header) { header.clear_has_had_disk(); });
  }

  // The second start shows that the first did not turn the damage into a smaller, valid tree.
  void ExpectDamaged() {
    EXPECT_THAT(TryStart(), Fails(kDataLoss, "it is damaged"));
    EXPECT_THAT(TryStart(), Fails(kDataLoss, "it is damaged"));
  }

  FaultyDisk disk_;
  darpc::test::Record<std::string> failures_;
};

TEST_F(StoreTest, EverythingComesBackAndNoIdIsUsedAgain) {
  const FakeDatanode datanode(address(), 7);
  datanode.Join();
  ASSERT_THAT(client_->Mkdir("/old/\xff\n", true), Succeeds());
  ASSERT_THAT(client_->Mkdir("/young"), Succeeds());
  const uint64_t block = client_->Put("/old/f", 12345);
  ASSERT_THAT(client_->Rename("/old", "/young/old"), Succeeds());
  const Lease lease = client_->Open("/g", WRITE_MODE_REPLACE).value();
  const uint64_t unfinished = client_->Allocate(lease, 0, 1).value().block_id();
  const std::string before = client_->Snapshot();
  const uint64_t namespace_id = client_->GetUsage().namespace_id();

  Start();
  EXPECT_EQ(client_->Snapshot(), before);
  EXPECT_GT(client_->Create("/new").value().id(), lease.epoch());
  EXPECT_THAT(client_->Commit(lease, {1}, 1), Fails(kAborted, "the lease has ended"));
  const Datanode known = client_->Locate("/young/old/f").value().datanodes().at(0);
  EXPECT_EQ(known.address(), "datanode-7.invalid:1");
  EXPECT_FALSE(known.live());

  const FakeDatanode again(address(), 7);
  ASSERT_THAT(again.Register(namespace_id), Succeeds());
  EXPECT_THAT(again.ReportBlocks({block, unfinished}).value(), IsEmpty());
  EXPECT_THAT(again.AwaitBlocksToFree(), ElementsAre(unfinished));
}

TEST_F(StoreTest, PathLimitHoldsAfterARestart) {
  std::string deep = "/a";
  while (deep.size() < kMaxPathBytes) deep += "/d";
  ASSERT_THAT(client_->Mkdir(deep, true), Succeeds());
  Start();
  EXPECT_THAT(client_->Rename("/a", "/ab"), Fails(kFailedPrecondition, "limit of 4096"));
}

TEST_F(StoreTest, RemovalThatARestartInterruptsIsFinishedAfterIt) {
  std::string deep;
  while (deep.size() < kMaxPathBytes) deep += "/d";
  ASSERT_THAT(client_->Mkdir(deep, true), Succeeds());
  disk_.BeforeLogSync([this, syncs = std::make_shared<int>()] {
    if (++*syncs == 2) disk_.Set(FaultyDisk::Fault::kNoPower);
  });
  ASSERT_THAT(client_->Remove("/d", true), Succeeds());
  ASSERT_EQ(failures_.Await(1).size(), 1);
  ASSERT_GT(client_->GetUsage().directories(), 1000);
  Stop();
  disk_.RestorePower(/*garbage=*/0, /*zeros=*/0);
  Start();
  EXPECT_THAT(client_->Names("/"), IsEmpty());
  EXPECT_TRUE(Eventually([&] { return client_->GetUsage().directories() == 1; }));
}

TEST_F(StoreTest, ChangeIsUnseenUntilSyncedAndThoseThatWaitShareOneSyncAndSeeEachOther) {
  std::atomic<int> syncs = 0;
  darpc::test::Signal go_on;
  disk_.BeforeLogSync([&] {
    ++syncs;
    EXPECT_TRUE(go_on.Await());
  });
  const auto mkdir = [&](const char* path) {
    MkdirRequest request;
    request.set_path(path);
    return client_->stub().Mkdir(request);
  };
  darpc::Future<Attributes> first = mkdir("/a");
  ASSERT_TRUE(Eventually([&] { return syncs == 1; }));
  darpc::Future<Attributes> others[] = {mkdir("/a"), mkdir("/a/b"), mkdir("/a/b"), mkdir("/a/b/c")};
  EXPECT_THAT(client_->Stat("/a"), Fails(kNotFound, ""));
  EXPECT_FALSE(first.Ready());
  go_on.Raise();

  EXPECT_THAT(first.Get(), Succeeds());
  EXPECT_THAT(others[0].Get(), Fails(kAlreadyExists, ""));
  EXPECT_THAT(others[1].Get(), Succeeds());
  EXPECT_THAT(others[2].Get(), Fails(kAlreadyExists, ""));
  EXPECT_THAT(others[3].Get(), Succeeds());
  EXPECT_EQ(syncs, 2);
  Stop();
}

TEST_F(StoreTest, FullDiskRefusesChangesAndKeepsServingWhatWasSynced) {
  CreateMany();
  const std::string before = client_->Snapshot();
  disk_.Set(FaultyDisk::Fault::kFull);
  EXPECT_THAT(client_->Rename("/1", "/2"), Fails(kResourceExhausted, "No space left on device"));
  EXPECT_THAT(client_->Create("/more"), Fails(kResourceExhausted, "takes no more changes"));
  EXPECT_EQ(client_->Snapshot(), before);
  EXPECT_EQ(failures_.Await(1).size(), 1);
  EXPECT_THAT(TryStart(), Fails(kResourceExhausted, "No space left on device"));
  disk_.Set(FaultyDisk::Fault::kNone);
  Start();
  EXPECT_EQ(client_->Snapshot(), before);
}

TEST_F(StoreTest, FailedSyncShowsNothingAndFreesNoBlockThatARestartMayFind) {
  const FakeDatanode datanode(address(), 1);
  datanode.Join();
  const uint64_t old_block = client_->Put("/f", 5);
  const Lease lease = client_->Open("/f", WRITE_MODE_REPLACE).value();
  const uint64_t new_block = client_->Allocate(lease, 0, 9).value().block_id();
  disk_.Set(FaultyDisk::Fault::kSyncFails);
  EXPECT_THAT(client_->Commit(lease, {1}, 9), Fails(kInternal, "a restart may find it"));
  EXPECT_EQ(client_->Stat("/f").value().size(), 5);
  EXPECT_THAT(datanode.ReportBlocks({old_block, new_block}).value(), IsEmpty());
}

TEST_F(StoreTest, LastRecordCutShortLosesNothingThatWasAcknowledged) {
  CreateMany();
  const std::string before = client_->Snapshot();
  for (const size_t zeros : {0, 100'000}) {
    disk_.Set(FaultyDisk::Fault::kSyncFails);
    ASSERT_FALSE(client_->Create("/unacknowledged").ok());
    Stop();
    disk_.Set(FaultyDisk::Fault::kNone);
    ReplaceEndOfLog(5, zeros);
    Start();
    EXPECT_EQ(client_->Snapshot(), before);
  }
}

TEST_F(StoreTest, AcknowledgedRecordsThatTurnedToZerosAreMissed) {
  CreateMany();
  Stop();
  ReplaceEndOfLog(1000, 100'000);
  ExpectDamaged();
}

TEST_F(StoreTest, LogGrowsInStepsAndTheZerosAheadOfItCoverNoRecord) {
  const std::string name(200, 'x');
  std::set<uintmax_t> sizes;
  for (int i = 0; sizes.size() < 3; ++i) {
    ASSERT_THAT(client_->Create(absl::StrCat("/", i, name)), Succeeds());
    sizes.insert(fs::file_size(FileWith(".log")));
  }
  EXPECT_GT(client_->Stat("/").value().entries(), 1000);

  // As a killed process leaves it, with the zeros.
  const fs::path copy = CopyOfStore();
  const std::string before = client_->Snapshot();
  options_.data_dir = copy;
  Start();
  EXPECT_EQ(client_->Snapshot(), before);
}

TEST_F(StoreTest, NewerLogIsReadAfterTheZerosOfTheOlder) {
  StopWithTwoLogs();
  Start();
  EXPECT_THAT(client_->Names("/"), ElementsAre("new"));
}

// The last commit is there, and the number of nodes is right.
TEST_F(StoreTest, CommitsMissingBeforeTheLastAreRefused) {
  const fs::path older = StopWithTwoLogs();
  const uintmax_t size = fs::file_size(older);
  fs::resize_file(older, 0);
  fs::resize_file(older, size);
  ExpectDamaged();
  fs::remove(older);
  EXPECT_THAT(TryStart(), Fails(kDataLoss, "has lost commits after number 2"));
}

TEST_F(StoreTest, DamageWithinTheLogIsRefusedUntilTheOperatorAcceptsIt) {
  CreateMany();
  Stop();
  Overwrite(FileWith(".log"), fs::file_size(FileWith(".log")) / 2);
  ExpectDamaged();
  fs::remove(options_.data_dir / "acknowledged");
  Start();
  EXPECT_NEAR(client_->Stat("/").value().entries(), 25, 5);
}

TEST_F(StoreTest, AnyFileThatIsMissingOrDamagedIsRefused) {
  CreateMany();
  Start();  // That turns the log into a table.
  ASSERT_THAT(client_->Create("/in-the-log"), Succeeds());
  Stop();
  const fs::path copy = CopyOfStore();
  for (const char* part : {".log", ".sst", "CURRENT", "MANIFEST"}) {
    for (const bool missing : {false, true}) {
      SCOPED_TRACE(absl::StrCat(part, missing ? " is missing" : " is damaged"));
      missing ? static_cast<void>(fs::remove(FileWith(part))) : Overwrite(FileWith(part), 8);
      ExpectDamaged();
      fs::remove_all(options_.data_dir);
      fs::copy(copy, options_.data_dir, fs::copy_options::recursive);
    }
  }
  Overwrite(options_.data_dir / "acknowledged", 3);
  ExpectDamaged();
  fs::copy(copy / "acknowledged", options_.data_dir, fs::copy_options::overwrite_existing);
  fs::remove_all(database());
  ExpectDamaged();
}

TEST_F(StoreTest, MissingRecordIsRefused) {
  ASSERT_THAT(client_->Mkdir("/a/b", true), Succeeds());
  ASSERT_TRUE(OpenDirectly()->Delete({}, std::string("n\0\0\0\0\0\0\0\1a", 10)).ok());
  EXPECT_THAT(TryStart(), Fails(kDataLoss, "should have 3 nodes, but has 2, of which 1"));
}

TEST_F(StoreTest, MissingBlockRecordIsRefused) {
  FakeDatanode datanode(address(), 1);
  datanode.Join();
  const uint64_t block = client_->Put("/f", 5);
  ASSERT_TRUE(OpenDirectly()->Delete({}, EncodeKey(kBlockPrefix, block)).ok());
  EXPECT_THAT(TryStart(), Fails(kDataLoss, "do not make up its 5 bytes"));
}

TEST_F(StoreTest, NewerFormatIsRefused) {
  ASSERT_TRUE(OpenDirectly()->Put({}, "format", "4").ok());
  EXPECT_THAT(TryStart(), Fails(kFailedPrecondition, "has format 4"));
}

TEST_F(StoreTest, FeatureThatThisVersionLacksIsRefused) {
  Edit<stored::Header>(*OpenDirectly(), "header",
                       [](auto& header) { header.add_required_features("teleportation"); });
  EXPECT_THAT(TryStart(), Fails(kFailedPrecondition, R"(the feature "teleportation")"));
}

TEST_F(StoreTest, MigrationThatAPowerCutInterruptsIsMadeAgain) {
  CreateMany();
  {
    const FakeDatanode datanode(address(), 1, 1 << 20, STORAGE_CLASS_DISK);
    datanode.Join();
    for (int i = 1; i < 10; ++i) client_->Put(absl::StrCat("/with-data-", i), i);
  }
  const std::string before = client_->Snapshot();
  Stop();
  disk_.RestorePower(/*garbage=*/0, /*zeros=*/0);  // It forgets the files, which change next.
  MakeFormat1(*OpenDirectly());
  disk_.BeforeLogSync([this] { disk_.Set(FaultyDisk::Fault::kNoPower); });
  ASSERT_FALSE(TryStart().ok());
  disk_.BeforeLogSync([] {});
  disk_.RestorePower(/*garbage=*/7, /*zeros=*/0);
  for (int start = 0; start < 2; ++start) {
    Start();
    EXPECT_EQ(client_->Snapshot(), before);
    EXPECT_EQ(client_->Locate("/with-data-1").value().replicas(), 1);
  }
  std::string format;
  ASSERT_TRUE(OpenDirectly()->Get({}, "format", &format).ok());
  EXPECT_EQ(format, "3");
}

TEST_F(StoreTest, FileOfFormat1GoesToDiskEvenIfItsBlocksAreInMemory) {
  const auto join_both = [this] {
    std::vector<FakeDatanode> both = {{address(), 1}, {address(), 2, 1 << 20, STORAGE_CLASS_DISK}};
    for (const FakeDatanode& datanode : both) datanode.Join();
    return both;
  };
  {
    const FakeDatanode memory(address(), 1);
    memory.Join();
    for (const char* path : {"/memory", "/mixed"}) client_->Put(path, 1);
  }
  Start();
  join_both();
  {
    const std::unique_ptr<rocksdb::DB> database = OpenDirectly();
    MakeFormat1(*database);
    Edit<stored::Node>(*database, NodeKey(NodeId::kRoot, "memory"),
                       [](auto& file) { file.clear_storage_class(); });
    Edit<stored::Node>(*database, NodeKey(NodeId::kRoot, "mixed"), [](auto& file) {
      file.clear_storage_class();
      stored::Node::Extent& on_disk = *file.add_extents();
      on_disk.set_block_id(9);
      on_disk.set_datanode_id(2);
      on_disk.set_length(1);
    });
  }
  Start();
  const std::vector<FakeDatanode> datanodes = join_both();
  EXPECT_THAT(client_->Open("/mixed", WRITE_MODE_APPEND, 0, STORAGE_CLASS_MEMORY),
              Fails(kFailedPrecondition, "is on disk"));
  for (const char* path : {"/memory", "/mixed"}) {
    for (const WriteMode mode : {WRITE_MODE_APPEND, WRITE_MODE_REPLACE}) {
      const Lease lease = client_->Open(path, mode).value();
      EXPECT_EQ(client_->Allocate(lease, 0, 1).value().datanode().storage_class(),
                STORAGE_CLASS_DISK)
          << path;
      AbandonRequest request;
      request.set_epoch(lease.epoch());
      ASSERT_THAT(client_->stub().Abandon(request).Get(), Succeeds());
    }
  }
}

TEST_F(StoreTest, DirectoryInUseOrWithOtherFilesIsRefused) {
  EXPECT_THAT(NameNode::Open(options_), Fails(kFailedPrecondition, "another process is using it"));
  EXPECT_THAT(client_->Create("/unharmed"), Succeeds());
  EXPECT_THAT(NameNode::Open({.data_dir = scratch_.path()}),
              Fails(kFailedPrecondition, R"(has no store, but has "made")"));
}

}  // namespace
}  // namespace namenode
