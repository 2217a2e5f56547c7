// What a store keeps, when others may see it, and how it fails.

#include <fstream>
#include <set>

#include "absl/strings/str_cat.h"
#include "rocksdb/db.h"
#include "services/namenode/server/store/records.h"
#include "tests/namenode/server/disk.h"
#include "tests/namenode/server/rig.h"

namespace namenode {
namespace {

namespace fs = std::filesystem;
using enum absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class Stored : public Rig {
 protected:
  Stored() {
    options_.data_dir = scratch_.path() / "made" / "here";
    options_.env = disk_.env();
    options_.on_store_failure = [this](const absl::Status& why) { failures_.Add(why); };
    Start();
  }
  ~Stored() override { Stop(); }

  void CreateMany() {
    for (int i = 0; i < 50; ++i) ASSERT_THAT(caller_->Create(absl::StrCat("/", i)), Succeeds());
  }

  fs::path database() const { return options_.data_dir / "rocksdb"; }

  // The largest of the database's files whose name has `part`.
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

  // As a crash leaves it while a table is being written: two logs, of which the older ends in
  // zeros. That one renames /old to /new, and is returned.
  fs::path StopWithTwoLogs() {
    EXPECT_THAT(caller_->Create("/old"), Succeeds());
    Start();
    EXPECT_THAT(caller_->Rename("/old", "/new"), Succeeds());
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
    rocksdb::DB* opened = nullptr;
    EXPECT_TRUE(rocksdb::DB::Open({}, database(), &opened).ok());
    return std::unique_ptr<rocksdb::DB>(opened);
  }

  template <typename Record, typename Change>
  static void Edit(rocksdb::DB& database, const std::string& key, Change change) {
    std::string value;
    Record record;
    ASSERT_TRUE(database.Get({}, key, &value).ok() && record.ParseFromString(value));
    change(record);
    ASSERT_TRUE(database.Put({}, key, record.SerializeAsString()).ok());
  }

  static void MakeFormat1(rocksdb::DB& database) {
    ASSERT_TRUE(database.Put({}, "format", "1").ok());
    ASSERT_TRUE(database.DeleteRange({}, database.DefaultColumnFamily(), "r", "u").ok());
    Edit<stored::Header>(database, "header", [](auto& header) { header.clear_has_had_disk(); });
  }

  // A second try shows that the first has not made the damage pass for a smaller tree.
  void ExpectDamaged() {
    EXPECT_THAT(TryStart(), Fails(kDataLoss, "it is damaged"));
    EXPECT_THAT(TryStart(), Fails(kDataLoss, "it is damaged"));
  }

  FaultyDisk disk_;
  darpc::test::Record<absl::Status> failures_;
};

TEST_F(Stored, EverythingComesBackAndNoIdIsUsedAgain) {
  const PretendDatanode datanode(address(), 7);
  datanode.Join();
  ASSERT_THAT(caller_->Mkdir("/old/\xff\n", true), Succeeds());
  ASSERT_THAT(caller_->Mkdir("/young"), Succeeds());
  const uint64_t block = caller_->Put("/old/f", 12345);
  ASSERT_THAT(caller_->Rename("/old", "/young/old"), Succeeds());
  const Lease lease = caller_->Open("/g", WRITE_MODE_REPLACE).value();
  const uint64_t unfinished = caller_->Allocate(lease, 0, 1).value().block_id();
  const std::string before = caller_->Snapshot();
  const uint64_t namespace_id = caller_->GetUsage().namespace_id();

  Start();
  EXPECT_EQ(caller_->Snapshot(), before);
  EXPECT_GT(caller_->Create("/new").value().id(), lease.epoch());
  EXPECT_THAT(caller_->Commit(lease, {1}, 1), Fails(kAborted, "the lease has ended"));
  const Datanode known = caller_->Locate("/young/old/f").value().datanodes().at(0);
  EXPECT_EQ(known.address(), "datanode-7.invalid:1");
  EXPECT_FALSE(known.live());

  const PretendDatanode again(address(), 7);
  ASSERT_THAT(again.Register(namespace_id), Succeeds());
  EXPECT_THAT(again.Garbage({block, unfinished}).value(), IsEmpty());
  EXPECT_THAT(again.ToFree(), ElementsAre(unfinished));
}

TEST_F(Stored, PathLimitHoldsAfterARestart) {
  std::string deep = "/a";
  while (deep.size() < kMaxPathBytes) deep += "/d";
  ASSERT_THAT(caller_->Mkdir(deep, true), Succeeds());
  Start();
  EXPECT_THAT(caller_->Rename("/a", "/ab"), Fails(kFailedPrecondition, "limit of 4096"));
}

TEST_F(Stored, RemovalThatARestartInterruptsIsFinishedAfterIt) {
  std::string deep;
  while (deep.size() < kMaxPathBytes) deep += "/d";
  ASSERT_THAT(caller_->Mkdir(deep, true), Succeeds());
  disk_.BeforeLogSync([this, syncs = std::make_shared<int>()] {
    if (++*syncs == 2) disk_.Set(FaultyDisk::Fault::kNoPower);
  });
  ASSERT_THAT(caller_->Remove("/d", true), Succeeds());
  ASSERT_EQ(failures_.Await(1).size(), 1);
  ASSERT_GT(caller_->GetUsage().directories(), 1000);
  Stop();
  disk_.RestorePower(/*garbage=*/0, /*zeros=*/0);
  Start();
  EXPECT_THAT(caller_->Names("/"), IsEmpty());
  EXPECT_TRUE(Eventually([&] { return caller_->GetUsage().directories() == 1; }));
}

TEST_F(Stored, ChangeIsUnseenUntilSyncedAndThoseThatWaitShareOneSyncAndSeeEachOther) {
  std::atomic<int> syncs = 0;
  darpc::test::Signal go_on;
  disk_.BeforeLogSync([&] {
    ++syncs;
    EXPECT_TRUE(go_on.Await());
  });
  const auto mkdir = [&](const char* path) {
    MkdirRequest request;
    request.set_path(path);
    return caller_->stub().Mkdir(request);
  };
  darpc::Future<Attributes> first = mkdir("/a");
  ASSERT_TRUE(Eventually([&] { return syncs == 1; }));
  darpc::Future<Attributes> others[] = {mkdir("/a"), mkdir("/a/b"), mkdir("/a/b"), mkdir("/a/b/c")};
  EXPECT_THAT(caller_->Stat("/a"), Fails(kNotFound, ""));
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

TEST_F(Stored, FullDiskRefusesChangesAndKeepsServingWhatWasSynced) {
  CreateMany();
  const std::string before = caller_->Snapshot();
  disk_.Set(FaultyDisk::Fault::kFull);
  EXPECT_THAT(caller_->Rename("/1", "/2"), Fails(kResourceExhausted, "No space left on device"));
  EXPECT_THAT(caller_->Create("/more"), Fails(kResourceExhausted, "takes no more changes"));
  EXPECT_EQ(caller_->Snapshot(), before);
  EXPECT_EQ(failures_.items().size(), 1);
  EXPECT_THAT(TryStart(), Fails(kResourceExhausted, "No space left on device"));
  disk_.Set(FaultyDisk::Fault::kNone);
  Start();
  EXPECT_EQ(caller_->Snapshot(), before);
}

TEST_F(Stored, FailedSyncShowsNothingAndFreesNoBlockThatARestartMayFind) {
  const PretendDatanode datanode(address(), 1);
  datanode.Join();
  const uint64_t old_block = caller_->Put("/f", 5);
  const Lease lease = caller_->Open("/f", WRITE_MODE_REPLACE).value();
  const uint64_t new_block = caller_->Allocate(lease, 0, 9).value().block_id();
  disk_.Set(FaultyDisk::Fault::kSyncFails);
  EXPECT_THAT(caller_->Commit(lease, {1}, 9), Fails(kInternal, "a restart may find it"));
  EXPECT_EQ(caller_->Stat("/f").value().size(), 5);
  EXPECT_THAT(datanode.Garbage({old_block, new_block}).value(), IsEmpty());
}

TEST_F(Stored, LastRecordCutShortLosesNothingThatWasAcknowledged) {
  CreateMany();
  const std::string before = caller_->Snapshot();
  for (const size_t zeros : {0, 100'000}) {
    disk_.Set(FaultyDisk::Fault::kSyncFails);
    ASSERT_FALSE(caller_->Create("/unacknowledged").ok());
    Stop();
    disk_.Set(FaultyDisk::Fault::kNone);
    ReplaceEndOfLog(5, zeros);
    Start();
    EXPECT_EQ(caller_->Snapshot(), before);
  }
}

TEST_F(Stored, AcknowledgedRecordsThatTurnedToZerosAreMissed) {
  CreateMany();
  Stop();
  ReplaceEndOfLog(1000, 100'000);
  ExpectDamaged();
}

TEST_F(Stored, LogGrowsInStepsAndTheZerosAheadOfItCoverNoRecord) {
  const std::string name(200, 'x');
  std::set<uintmax_t> sizes;
  for (int i = 0; sizes.size() < 3; ++i) {
    ASSERT_THAT(caller_->Create(absl::StrCat("/", i, name)), Succeeds());
    sizes.insert(fs::file_size(FileWith(".log")));
  }
  EXPECT_GT(caller_->Stat("/").value().entries(), 1000);

  // As a killed process leaves it, with the zeros.
  const fs::path copy = CopyOfStore();
  const std::string before = caller_->Snapshot();
  options_.data_dir = copy;
  Start();
  EXPECT_EQ(caller_->Snapshot(), before);
}

TEST_F(Stored, NewerLogIsReadAfterTheZerosOfTheOlder) {
  StopWithTwoLogs();
  Start();
  EXPECT_THAT(caller_->Names("/"), ElementsAre("new"));
}

// The last commit is there, and the number of nodes is right.
TEST_F(Stored, CommitsMissingBeforeTheLastAreRefused) {
  const fs::path older = StopWithTwoLogs();
  const uintmax_t size = fs::file_size(older);
  fs::resize_file(older, 0);
  fs::resize_file(older, size);
  ExpectDamaged();
  fs::remove(older);
  EXPECT_THAT(TryStart(), Fails(kDataLoss, "has lost commits after number 2"));
}

TEST_F(Stored, DamageWithinTheLogIsRefusedUntilTheOperatorAcceptsIt) {
  CreateMany();
  Stop();
  Overwrite(FileWith(".log"), fs::file_size(FileWith(".log")) / 2);
  ExpectDamaged();
  fs::remove(options_.data_dir / "acknowledged");
  Start();
  EXPECT_NEAR(caller_->Stat("/").value().entries(), 25, 5);
}

TEST_F(Stored, AnyFileThatIsMissingOrDamagedIsRefused) {
  CreateMany();
  Start();  // That turns the log into a table.
  ASSERT_THAT(caller_->Create("/in-the-log"), Succeeds());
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

TEST_F(Stored, MissingRecordIsRefused) {
  ASSERT_THAT(caller_->Mkdir("/a/b", true), Succeeds());
  ASSERT_TRUE(OpenDirectly()->Delete({}, std::string("n\0\0\0\0\0\0\0\1a", 10)).ok());
  EXPECT_THAT(TryStart(), Fails(kDataLoss, "should have 3 nodes, but has 2, of which 1"));
}

TEST_F(Stored, NewerFormatIsRefused) {
  ASSERT_TRUE(OpenDirectly()->Put({}, "format", "3").ok());
  EXPECT_THAT(TryStart(), Fails(kFailedPrecondition, "has format 3"));
}

TEST_F(Stored, FeatureThatThisVersionLacksIsRefused) {
  Edit<stored::Header>(*OpenDirectly(), "header",
                       [](auto& header) { header.add_required_features("teleportation"); });
  EXPECT_THAT(TryStart(), Fails(kFailedPrecondition, R"(the feature "teleportation")"));
}

TEST_F(Stored, MigrationThatAPowerCutInterruptsIsMadeAgain) {
  CreateMany();
  const std::string before = caller_->Snapshot();
  Stop();
  disk_.RestorePower(/*garbage=*/0, /*zeros=*/0);  // It forgets the files, which change next.
  MakeFormat1(*OpenDirectly());
  disk_.BeforeLogSync([this] { disk_.Set(FaultyDisk::Fault::kNoPower); });
  ASSERT_FALSE(TryStart().ok());
  disk_.BeforeLogSync([] {});
  disk_.RestorePower(/*garbage=*/7, /*zeros=*/0);
  Start();
  EXPECT_EQ(caller_->Snapshot(), before);
  std::string format;
  ASSERT_TRUE(OpenDirectly()->Get({}, "format", &format).ok());
  EXPECT_EQ(format, "2");
}

TEST_F(Stored, FileOfFormat1IsADiskFileIfAnyOfItsBlocksIsOnDisk) {
  const auto join_both = [this] {
    std::vector<PretendDatanode> both = {{address(), 1},
                                         {address(), 2, 1 << 20, STORAGE_CLASS_DISK}};
    for (const PretendDatanode& datanode : both) datanode.Join();
    return both;
  };
  {
    const PretendDatanode memory(address(), 1);
    memory.Join();
    for (const char* path : {"/memory", "/mixed"}) caller_->Put(path, 1);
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
  const std::vector<PretendDatanode> datanodes = join_both();
  const auto appends_to = [this](const std::string& path) {
    const Lease lease = caller_->Open(path, WRITE_MODE_APPEND).value();
    return caller_->Allocate(lease, 0, 1).value().datanode().storage_class();
  };
  EXPECT_EQ(appends_to("/memory"), STORAGE_CLASS_MEMORY);
  EXPECT_EQ(appends_to("/mixed"), STORAGE_CLASS_DISK);
}

TEST_F(Stored, DirectoryInUseOrWithOtherFilesIsRefused) {
  EXPECT_THAT(NameNode::Open(options_), Fails(kFailedPrecondition, "another process is using it"));
  EXPECT_THAT(caller_->Create("/unharmed"), Succeeds());
  EXPECT_THAT(NameNode::Open({.data_dir = scratch_.path()}),
              Fails(kFailedPrecondition, R"(has no store, but has "made")"));
}

}  // namespace
}  // namespace namenode
