// Leases, and the blocks that they are given.

#include "tests/namenode/server/rig.h"

namespace namenode {
namespace {

using enum absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using namespace std::chrono_literals;

class Writers : public EitherWay {
 protected:
  static constexpr uint64_t kCapacity = 10 * Footprint(StoredBytes(1000));

  Writers() {
    options_.lease_term = 4s;
    Start();
    datanode_.emplace(address(), 1, kCapacity).Join();
    Pass(3s);
  }

  Lease Open(const std::string& path, WriteMode mode) { return caller_->Open(path, mode).value(); }
  uint64_t Allocate(const Lease& lease, uint32_t index = 0) {
    return caller_->Allocate(lease, index, 1000).value().block_id();
  }

  std::optional<PretendDatanode> datanode_;
};
DARPC_EITHER_WAY(Writers);

TEST_P(Writers, FileGrowsWithEachCommitAndCanBeAppendedTo) {
  const Lease first = Open("/f", WRITE_MODE_CREATE);
  const uint64_t second_block = caller_->Allocate(first, 1, 7).value().block_id();
  const uint64_t first_block = Allocate(first);
  EXPECT_EQ(Allocate(first), first_block);
  EXPECT_EQ(caller_->Stat("/f").value().size(), 0);
  EXPECT_EQ(caller_->Commit(first, {11}, 1000, /*close=*/false).value().size(), 1000);
  EXPECT_EQ(caller_->Commit(first, {22}, 1007).value().size(), 1007);

  const Lease second = Open("/f", WRITE_MODE_APPEND);
  EXPECT_GT(second.epoch(), first.epoch());
  EXPECT_EQ(second.size(), 1007);
  Allocate(second);
  ASSERT_THAT(caller_->Commit(second, {33}, 2007), Succeeds());

  const LocateReply located = caller_->Locate("/f", 1003).value();
  ASSERT_EQ(located.blocks_size(), 2);
  EXPECT_EQ(located.blocks(0).id(), second_block);
  EXPECT_EQ(located.blocks(0).checksum(), 22);
  EXPECT_EQ(located.blocks(1).offset(), 1007);
  EXPECT_EQ(located.datanodes().at(0).address(), "datanode-1.invalid:1");
}

TEST_P(Writers, ReplacementAppearsWholeAtItsCloseAndFreesTheOldBlocks) {
  const uint64_t old_block = caller_->Put("/f", 5);
  const Lease lease = Open("/f", WRITE_MODE_REPLACE);
  Allocate(lease);
  EXPECT_THAT(caller_->Commit(lease, {1}, 1000, false), Fails(kFailedPrecondition, "as it closes"));
  EXPECT_EQ(caller_->Stat("/f").value().size(), 5);
  EXPECT_EQ(caller_->Commit(lease, {1}, 1000).value().size(), 1000);
  EXPECT_THAT(datanode_->ToFree(), ElementsAre(old_block));
}

TEST_P(Writers, FileHasOneWriter) {
  const Lease lease = Open("/f", WRITE_MODE_CREATE);
  const Caller other(address());
  EXPECT_THAT(other.Open("/f", WRITE_MODE_APPEND), Fails(kFailedPrecondition, "is writing it"));
  EXPECT_THAT(other.Open("/f", WRITE_MODE_REPLACE), Fails(kFailedPrecondition, "is writing it"));
  EXPECT_THAT(other.Open("/f", WRITE_MODE_CREATE), Fails(kAlreadyExists, ""));
  ASSERT_THAT(caller_->Commit(lease, {}, 0), Succeeds());
  EXPECT_THAT(other.Open("/f", WRITE_MODE_APPEND), Succeeds());
}

TEST_P(Writers, AnotherClientCannotCloseItAndTheLeaseStands) {
  const Lease lease = Open("/f", WRITE_MODE_CREATE);
  const Caller other(address());
  EXPECT_THAT(other.Commit(lease, {}, 0), Fails(kPermissionDenied, "another client's"));
  EXPECT_THAT(other.Allocate(lease, 0, 1), Fails(kPermissionDenied, "another client's"));
  Allocate(lease);
  EXPECT_THAT(caller_->Commit(lease, {1}, 1000), Succeeds());
}

TEST_P(Writers, RenewedLeaseLastsAndAnExpiredOneChangesNothing) {
  const Lease kept = Open("/kept", WRITE_MODE_CREATE);
  const Lease lost = Open("/lost", WRITE_MODE_CREATE);
  const uint64_t block = Allocate(lost);
  RenewLeasesRequest renewal;
  renewal.add_epochs(kept.epoch());
  Pass(3s);
  EXPECT_THAT(caller_->stub().RenewLeases(renewal).Get().value().ended(), IsEmpty());
  Pass(3s);
  EXPECT_THAT(datanode_->ToFree(), ElementsAre(block));
  renewal.add_epochs(lost.epoch());
  EXPECT_THAT(caller_->stub().RenewLeases(renewal).Get().value().ended(),
              ElementsAre(lost.epoch()));

  EXPECT_THAT(Caller(address()).Open("/lost", WRITE_MODE_APPEND), Succeeds());
  EXPECT_THAT(caller_->Commit(lost, {1}, 1000), Fails(kAborted, "the lease has ended"));
  EXPECT_EQ(caller_->Stat("/lost").value().size(), 0);
  EXPECT_THAT(caller_->Commit(kept, {}, 0), Succeeds());
}

TEST_P(Writers, ClientThatDiesBeforeItsCloseLeavesWhatItCommittedAndGivesTheRestBack) {
  const Lease lease = Open("/f", WRITE_MODE_CREATE);
  Allocate(lease);
  ASSERT_THAT(caller_->Commit(lease, {1}, 1000, /*close=*/false), Succeeds());
  const uint64_t unfinished = Allocate(lease, 1);
  caller_.emplace(address());
  EXPECT_THAT(datanode_->ToFree(), ElementsAre(unfinished));
  EXPECT_EQ(Open("/f", WRITE_MODE_APPEND).size(), 1000);
}

TEST_P(Writers, LeaseFollowsARenameAndEndsWithItsFile) {
  ASSERT_THAT(caller_->Mkdir("/d"), Succeeds());
  const Lease lease = Open("/f", WRITE_MODE_CREATE);
  ASSERT_THAT(caller_->Rename("/f", "/d/g"), Succeeds());
  Allocate(lease);
  ASSERT_THAT(caller_->Commit(lease, {1}, 1000, /*close=*/false), Succeeds());
  EXPECT_EQ(caller_->Stat("/d/g").value().size(), 1000);
  Allocate(lease, 1);
  ASSERT_THAT(caller_->Remove("/d", /*recursive=*/true), Succeeds());
  EXPECT_THAT(caller_->Commit(lease, {2}, 2000), Fails(kAborted, ""));
  EXPECT_TRUE(Eventually([&] { return datanode_->ToFree().size() == 2; }));
}

TEST_P(Writers, WrongCommitChangesNothingAndCanBePutRight) {
  const Lease lease = Open("/f", WRITE_MODE_CREATE);
  Allocate(lease);
  Allocate(lease, 2);
  EXPECT_THAT(caller_->Commit(lease, {1}, 999), Fails(kInvalidArgument, "end at 1000 bytes"));
  EXPECT_THAT(caller_->Commit(lease, {1, 2}, 2000),
              Fails(kFailedPrecondition, "block 1 was never"));
  EXPECT_THAT(caller_->Allocate(lease, 1, kMaxBlockLength + 1), Fails(kInvalidArgument, "a block"));
  EXPECT_THAT(caller_->Allocate(lease, kMaxBlocksPerFile, 1), Fails(kOutOfRange, "at most"));
  EXPECT_EQ(caller_->Commit(lease, {1}, 1000).value().size(), 1000);
  EXPECT_EQ(datanode_->ToFree().size(), 1);
}

TEST_P(Writers, PathThatIsBeingReplacedHasOneWriter) {
  caller_->Put("/old", 5);
  const Caller other(address());
  for (const std::string name : {"old", "new"}) {
    const Lease lease = Open("/" + name, WRITE_MODE_REPLACE);
    for (const WriteMode mode : {WRITE_MODE_REPLACE, WRITE_MODE_CREATE, WRITE_MODE_APPEND}) {
      EXPECT_THAT(other.Open("//" + name, mode), Fails(kFailedPrecondition, "is writing it"));
    }
    ASSERT_THAT(caller_->Commit(lease, {}, 0), Succeeds());
    EXPECT_THAT(other.Open("/" + name, WRITE_MODE_REPLACE), Succeeds());
  }
}

TEST_P(Writers, ReplacementIsRefusedIfAnOpenFileHasMovedToItsPathAndFlushed) {
  const Caller other(address());
  const Lease replacing = other.Open("/f", WRITE_MODE_REPLACE).value();
  const Lease growing = Open("/g", WRITE_MODE_CREATE);
  ASSERT_THAT(caller_->Rename("/g", "/f"), Succeeds());
  Allocate(growing);
  ASSERT_THAT(caller_->Commit(growing, {1}, 1000, /*close=*/false), Succeeds());
  EXPECT_THAT(other.Commit(replacing, {}, 0), Fails(kAborted, "has been moved to that path"));
  EXPECT_EQ(caller_->Stat("/f").value().size(), 1000);
}

TEST_P(Writers, ReplacementIsRefusedIfADirectoryHasBroughtAnotherFileToItsPath) {
  for (const std::string directory : {"/a", "/b"}) {
    ASSERT_THAT(caller_->Mkdir(directory), Succeeds());
    caller_->Put(directory + "/f", 5);
  }
  const Lease replacing = Open("/a/f", WRITE_MODE_REPLACE);
  ASSERT_THAT(caller_->Rename("/a", "/old"), Succeeds());
  ASSERT_THAT(caller_->Rename("/b", "/a"), Succeeds());
  EXPECT_THAT(caller_->Commit(replacing, {}, 0), Fails(kAborted, "has been moved to that path"));
}

TEST_P(Writers, ReplacementIsRefusedIfItsFileHasGrownUnderAnotherName) {
  caller_->Put("/f", 5);
  const Lease replacing = Open("/f", WRITE_MODE_REPLACE);
  ASSERT_THAT(caller_->Rename("/f", "/g"), Succeeds());
  const Lease growing = Open("/g", WRITE_MODE_APPEND);
  ASSERT_THAT(caller_->Rename("/g", "/f"), Succeeds());
  Allocate(growing);
  ASSERT_THAT(caller_->Commit(growing, {1}, 1005), Succeeds());
  EXPECT_THAT(caller_->Commit(replacing, {}, 0), Fails(kAborted, "has been moved to that path"));
}

TEST_P(Writers, ReplacementThatClosesFirstAbortsTheWriterThatHasFlushedNothing) {
  const Lease replacing = Open("/f", WRITE_MODE_REPLACE);
  const Lease growing = Open("/g", WRITE_MODE_CREATE);
  ASSERT_THAT(caller_->Rename("/g", "/f"), Succeeds());
  Allocate(growing);
  ASSERT_THAT(caller_->Commit(replacing, {}, 0), Succeeds());
  EXPECT_THAT(caller_->Commit(growing, {1}, 1000), Fails(kAborted, "the lease has ended"));
}

TEST_P(Writers, BlockOnAMemoryDatanodeThatHasLeftReplacesNothing) {
  caller_->Put("/f", 5);
  const Lease lease = Open("/f", WRITE_MODE_REPLACE);
  Allocate(lease);
  datanode_->HangUp();
  ASSERT_TRUE(Eventually([&] { return !caller_->GetUsage().datanodes(0).live(); }));
  EXPECT_THAT(caller_->Commit(lease, {1}, 1000),
              Fails(kUnavailable, "memory datanode that has left"));
  EXPECT_EQ(caller_->Stat("/f").value().size(), 5);
}

TEST_P(Writers, CreateWithNoFreeBlockLeavesNoNode) {
  EXPECT_THAT(caller_->Open("/f", WRITE_MODE_CREATE, kCapacity + 1),
              Fails(kResourceExhausted, "no room for it on any datanode"));
  EXPECT_THAT(caller_->Open("/f", WRITE_MODE_CREATE, 1, STORAGE_CLASS_DISK),
              Fails(kResourceExhausted, "no disk datanode is in service"));
  EXPECT_THAT(caller_->Allocate(Open("/f", WRITE_MODE_REPLACE), 0, kCapacity),
              Fails(kResourceExhausted, "no room"));
  EXPECT_THAT(caller_->Names("/"), IsEmpty());
}

TEST_P(Writers, LocatingPastTheEndGivesAndAllocatesNothing) {
  caller_->Put("/f", 10);
  EXPECT_THAT(caller_->Locate("/f", 10).value().blocks(), IsEmpty());
  EXPECT_THAT(caller_->Locate("/f", UINT64_MAX).value().blocks(), IsEmpty());
  EXPECT_EQ(caller_->GetUsage().datanodes(0).blocks(), 1);
}

TEST_P(Writers, FreedSpaceIsGivenOutOnlyOnceItsDatanodeHasLetGo) {
  const uint64_t block = caller_->Put("/f", 40000);
  ASSERT_THAT(caller_->Remove("/f"), Succeeds());
  const Lease lease = Open("/g", WRITE_MODE_REPLACE);
  EXPECT_THAT(caller_->Allocate(lease, 0, 1), Fails(kUnavailable, "no room"));
  const darpc::Future<HeartbeatReply> beat = datanode_->Beat({block});
  EXPECT_TRUE(Eventually([&] { return caller_->Allocate(lease, 0, 1).ok(); }));
}

}  // namespace
}  // namespace namenode
