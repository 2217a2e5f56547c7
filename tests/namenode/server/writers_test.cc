// Tests leases, and the blocks that are allocated to them.

#include "tests/namenode/server/fixture.h"

namespace namenode {
namespace {

using enum absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using namespace std::chrono_literals;

class WritersTest : public OnEachStore {
 protected:
  static constexpr uint64_t kCapacity = 10 * Footprint(StoredBytes(1000));

  WritersTest() {
    options_.lease_term = 4s;
    Start();
    datanode_.emplace(address(), 1, kCapacity).Join();
    AdvanceClock(3s);
  }

  Lease Open(const std::string& path, WriteMode mode) { return client_->Open(path, mode).value(); }
  uint64_t Allocate(const Lease& lease, uint32_t index = 0) {
    return client_->Allocate(lease, index, 1000).value().block_id();
  }

  std::optional<FakeDatanode> datanode_;
};
NAMENODE_ON_EVERY_STORE(WritersTest);

TEST_P(WritersTest, FileGrowsWithEachCommitAndCanBeAppendedTo) {
  const Lease first = Open("/f", WRITE_MODE_CREATE);
  const uint64_t second_block = client_->Allocate(first, 1, 7).value().block_id();
  const uint64_t first_block = Allocate(first);
  EXPECT_EQ(Allocate(first), first_block);
  EXPECT_EQ(client_->Stat("/f").value().size(), 0);
  EXPECT_EQ(client_->Commit(first, {11}, 1000, /*close=*/false).value().size(), 1000);
  EXPECT_EQ(client_->Commit(first, {22}, 1007).value().size(), 1007);

  const Lease second = Open("/f", WRITE_MODE_APPEND);
  EXPECT_GT(second.epoch(), first.epoch());
  EXPECT_EQ(second.size(), 1007);
  Allocate(second);
  ASSERT_THAT(client_->Commit(second, {33}, 2007), Succeeds());

  const LocateReply located = client_->Locate("/f", 1003).value();
  ASSERT_EQ(located.blocks_size(), 2);
  EXPECT_EQ(located.blocks(0).id(), second_block);
  EXPECT_EQ(located.blocks(0).checksum(), 22);
  EXPECT_EQ(located.blocks(1).offset(), 1007);
  EXPECT_EQ(located.datanodes().at(0).address(), "datanode-1.invalid:1");
}

TEST_P(WritersTest, ReplacementAppearsWholeAtItsCloseAndFreesTheOldBlocks) {
  const uint64_t old_block = client_->Put("/f", 5);
  const Lease lease = Open("/f", WRITE_MODE_REPLACE);
  Allocate(lease);
  EXPECT_THAT(client_->Commit(lease, {1}, 1000, false), Fails(kFailedPrecondition, "as it closes"));
  EXPECT_EQ(client_->Stat("/f").value().size(), 5);
  EXPECT_EQ(client_->Commit(lease, {1}, 1000).value().size(), 1000);
  EXPECT_THAT(datanode_->AwaitBlocksToFree(), ElementsAre(old_block));
}

TEST_P(WritersTest, FileHasOneWriter) {
  const Lease lease = Open("/f", WRITE_MODE_CREATE);
  const BlockingClient other(address());
  EXPECT_THAT(other.Open("/f", WRITE_MODE_APPEND), Fails(kFailedPrecondition, "is writing it"));
  EXPECT_THAT(other.Open("/f", WRITE_MODE_REPLACE), Fails(kFailedPrecondition, "is writing it"));
  EXPECT_THAT(other.Open("/f", WRITE_MODE_CREATE), Fails(kAlreadyExists, ""));
  ASSERT_THAT(client_->Commit(lease, {}, 0), Succeeds());
  EXPECT_THAT(other.Open("/f", WRITE_MODE_APPEND), Succeeds());
}

TEST_P(WritersTest, AnotherClientCannotCloseItAndTheLeaseStands) {
  const Lease lease = Open("/f", WRITE_MODE_CREATE);
  const BlockingClient other(address());
  EXPECT_THAT(other.Commit(lease, {}, 0), Fails(kPermissionDenied, "another client's"));
  EXPECT_THAT(other.Allocate(lease, 0, 1), Fails(kPermissionDenied, "another client's"));
  Allocate(lease);
  EXPECT_THAT(client_->Commit(lease, {1}, 1000), Succeeds());
}

TEST_P(WritersTest, RenewedLeaseLastsAndAnExpiredOneChangesNothing) {
  const Lease kept = Open("/kept", WRITE_MODE_CREATE);
  const Lease lost = Open("/lost", WRITE_MODE_CREATE);
  const uint64_t block = Allocate(lost);
  RenewLeasesRequest renewal;
  renewal.add_epochs(kept.epoch());
  AdvanceClock(3s);
  EXPECT_THAT(client_->stub().RenewLeases(renewal).Get().value().ended(), IsEmpty());
  AdvanceClock(3s);
  EXPECT_THAT(datanode_->AwaitBlocksToFree(), ElementsAre(block));
  renewal.add_epochs(lost.epoch());
  EXPECT_THAT(client_->stub().RenewLeases(renewal).Get().value().ended(),
              ElementsAre(lost.epoch()));

  EXPECT_THAT(BlockingClient(address()).Open("/lost", WRITE_MODE_APPEND), Succeeds());
  EXPECT_THAT(client_->Commit(lost, {1}, 1000), Fails(kAborted, "the lease has ended"));
  EXPECT_EQ(client_->Stat("/lost").value().size(), 0);
  EXPECT_THAT(client_->Commit(kept, {}, 0), Succeeds());
}

TEST_P(WritersTest, ClientThatDiesBeforeItsCloseLeavesWhatItCommittedAndGivesTheRestBack) {
  const Lease lease = Open("/f", WRITE_MODE_CREATE);
  Allocate(lease);
  ASSERT_THAT(client_->Commit(lease, {1}, 1000, /*close=*/false), Succeeds());
  const uint64_t unfinished = Allocate(lease, 1);
  client_.emplace(address());
  EXPECT_THAT(datanode_->AwaitBlocksToFree(), ElementsAre(unfinished));
  EXPECT_EQ(Open("/f", WRITE_MODE_APPEND).size(), 1000);
}

TEST_P(WritersTest, LeaseFollowsARenameAndEndsWithItsFile) {
  ASSERT_THAT(client_->Mkdir("/d"), Succeeds());
  const Lease lease = Open("/f", WRITE_MODE_CREATE);
  ASSERT_THAT(client_->Rename("/f", "/d/g"), Succeeds());
  Allocate(lease);
  ASSERT_THAT(client_->Commit(lease, {1}, 1000, /*close=*/false), Succeeds());
  EXPECT_EQ(client_->Stat("/d/g").value().size(), 1000);
  Allocate(lease, 1);
  ASSERT_THAT(client_->Remove("/d", /*recursive=*/true), Succeeds());
  EXPECT_THAT(client_->Commit(lease, {2}, 2000), Fails(kAborted, ""));
  EXPECT_TRUE(Eventually([&] { return datanode_->AwaitBlocksToFree().size() == 2; }));
}

TEST_P(WritersTest, WrongCommitChangesNothingAndCanBePutRight) {
  const Lease lease = Open("/f", WRITE_MODE_CREATE);
  Allocate(lease);
  Allocate(lease, 2);
  EXPECT_THAT(client_->Commit(lease, {1}, 999), Fails(kInvalidArgument, "end at 1000 bytes"));
  EXPECT_THAT(client_->Commit(lease, {1, 2}, 2000),
              Fails(kFailedPrecondition, "block 1 was never"));
  EXPECT_THAT(client_->Allocate(lease, 1, kMaxBlockLength + 1), Fails(kInvalidArgument, "a block"));
  EXPECT_THAT(client_->Allocate(lease, kMaxBlocksPerCommit + 1, 1), Fails(kOutOfRange, "at most"));
  EXPECT_EQ(client_->Commit(lease, {1}, 1000).value().size(), 1000);
  EXPECT_EQ(datanode_->AwaitBlocksToFree().size(), 1);
}

TEST_P(WritersTest, PathThatIsBeingReplacedHasOneWriter) {
  client_->Put("/old", 5);
  const BlockingClient other(address());
  for (const std::string name : {"old", "new"}) {
    const Lease lease = Open("/" + name, WRITE_MODE_REPLACE);
    for (const WriteMode mode : {WRITE_MODE_REPLACE, WRITE_MODE_CREATE, WRITE_MODE_APPEND}) {
      EXPECT_THAT(other.Open("//" + name, mode), Fails(kFailedPrecondition, "is writing it"));
    }
    ASSERT_THAT(client_->Commit(lease, {}, 0), Succeeds());
    EXPECT_THAT(other.Open("/" + name, WRITE_MODE_REPLACE), Succeeds());
  }
}

TEST_P(WritersTest, ReplacementIsRefusedIfAnOpenFileHasMovedToItsPathAndFlushed) {
  const BlockingClient other(address());
  const Lease replacing = other.Open("/f", WRITE_MODE_REPLACE).value();
  const Lease growing = Open("/g", WRITE_MODE_CREATE);
  ASSERT_THAT(client_->Rename("/g", "/f"), Succeeds());
  Allocate(growing);
  ASSERT_THAT(client_->Commit(growing, {1}, 1000, /*close=*/false), Succeeds());
  EXPECT_THAT(other.Commit(replacing, {}, 0), Fails(kAborted, "has been moved to that path"));
  EXPECT_EQ(client_->Stat("/f").value().size(), 1000);
}

TEST_P(WritersTest, ReplacementIsRefusedIfADirectoryHasBroughtAnotherFileToItsPath) {
  for (const std::string directory : {"/a", "/b"}) {
    ASSERT_THAT(client_->Mkdir(directory), Succeeds());
    client_->Put(directory + "/f", 5);
  }
  const Lease replacing = Open("/a/f", WRITE_MODE_REPLACE);
  ASSERT_THAT(client_->Rename("/a", "/old"), Succeeds());
  ASSERT_THAT(client_->Rename("/b", "/a"), Succeeds());
  EXPECT_THAT(client_->Commit(replacing, {}, 0), Fails(kAborted, "has been moved to that path"));
}

TEST_P(WritersTest, ReplacementIsRefusedIfItsFileHasGrownUnderAnotherName) {
  client_->Put("/f", 5);
  const Lease replacing = Open("/f", WRITE_MODE_REPLACE);
  ASSERT_THAT(client_->Rename("/f", "/g"), Succeeds());
  const Lease growing = Open("/g", WRITE_MODE_APPEND);
  ASSERT_THAT(client_->Rename("/g", "/f"), Succeeds());
  Allocate(growing);
  ASSERT_THAT(client_->Commit(growing, {1}, 1005), Succeeds());
  EXPECT_THAT(client_->Commit(replacing, {}, 0), Fails(kAborted, "has been moved to that path"));
}

TEST_P(WritersTest, ReplacementThatClosesFirstAbortsTheWriterThatHasFlushedNothing) {
  const Lease replacing = Open("/f", WRITE_MODE_REPLACE);
  const Lease growing = Open("/g", WRITE_MODE_CREATE);
  ASSERT_THAT(client_->Rename("/g", "/f"), Succeeds());
  Allocate(growing);
  ASSERT_THAT(client_->Commit(replacing, {}, 0), Succeeds());
  EXPECT_THAT(client_->Commit(growing, {1}, 1000), Fails(kAborted, "the lease has ended"));
}

TEST_P(WritersTest, BlockOnAMemoryDatanodeThatHasLeftReplacesNothing) {
  client_->Put("/f", 5);
  const Lease lease = Open("/f", WRITE_MODE_REPLACE);
  Allocate(lease);
  datanode_->Disconnect();
  ASSERT_TRUE(Eventually([&] { return !client_->GetUsage().datanodes(0).live(); }));
  EXPECT_THAT(client_->Commit(lease, {1}, 1000),
              Fails(kUnavailable, "memory datanode that has left"));
  EXPECT_EQ(client_->Stat("/f").value().size(), 5);
}

TEST_P(WritersTest, CreateWithNoFreeBlockLeavesNoNode) {
  EXPECT_THAT(client_->Open("/f", WRITE_MODE_CREATE, kCapacity + 1),
              Fails(kResourceExhausted, "no room for it on any datanode"));
  EXPECT_THAT(client_->Open("/f", WRITE_MODE_CREATE, 1, STORAGE_CLASS_DISK),
              Fails(kResourceExhausted, "no disk datanode is in service"));
  EXPECT_THAT(client_->Allocate(Open("/f", WRITE_MODE_REPLACE), 0, kCapacity),
              Fails(kResourceExhausted, "no room"));
  EXPECT_THAT(client_->Names("/"), IsEmpty());
}

TEST_P(WritersTest, LocatingPastTheEndGivesAndAllocatesNothing) {
  client_->Put("/f", 10);
  EXPECT_THAT(client_->Locate("/f", 10).value().blocks(), IsEmpty());
  EXPECT_THAT(client_->Locate("/f", UINT64_MAX).value().blocks(), IsEmpty());
  EXPECT_EQ(client_->GetUsage().datanodes(0).blocks(), 1);
}

TEST_P(WritersTest, FreedSpaceIsGivenOutOnlyOnceItsDatanodeHasLetGo) {
  const uint64_t block = client_->Put("/f", 40000);
  ASSERT_THAT(client_->Remove("/f"), Succeeds());
  const Lease lease = Open("/g", WRITE_MODE_REPLACE);
  EXPECT_THAT(client_->Allocate(lease, 0, 1), Fails(kUnavailable, "no room"));
  const darpc::Future<HeartbeatReply> heartbeat = datanode_->Heartbeat({block});
  EXPECT_TRUE(Eventually([&] { return client_->Allocate(lease, 0, 1).ok(); }));
}

}  // namespace
}  // namespace namenode
