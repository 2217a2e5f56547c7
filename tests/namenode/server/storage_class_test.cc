// Tests whether a file goes to disk or to memory.

#include "tests/namenode/server/fixture.h"

namespace namenode {
namespace {

using enum absl::StatusCode;
using namespace std::chrono_literals;

class StorageClassTest : public NameNodeFixture {
 protected:
  static constexpr StorageClass kDisk = STORAGE_CLASS_DISK;
  static constexpr StorageClass kMemory = STORAGE_CLASS_MEMORY;

  StorageClassTest() {
    options_.data_dir = scratch_.path();
    Restart();
  }

  // The memory datanode is on the writer's host, which would otherwise make it the first choice.
  void Restart() {
    Start();
    AdvanceClock(10s);
    memory_.emplace(address(), 1, 1 << 20, kMemory, "here").Join();
  }

  void AddDisk(uint64_t capacity = 1 << 20) { disk_.emplace(address(), 2, capacity, kDisk).Join(); }

  // Writes one block, and tells where it went.
  absl::StatusOr<StorageClass> Write(const std::string& path, WriteMode mode = WRITE_MODE_REPLACE,
                                     StorageClass named = STORAGE_CLASS_ANY) const {
    const absl::StatusOr<Lease> lease = client_->Open(path, mode, 0, named);
    if (!lease.ok()) return lease.status();
    const absl::StatusOr<AllocateBlockReply> block = client_->Allocate(*lease, 0, 1);
    if (!block.ok()) return block.status();
    EXPECT_THAT(client_->Commit(*lease, {1}, lease->size() + 1), Succeeds());
    return block->datanode().storage_class();
  }

  void WriteNothing(const std::string& path, StorageClass named) const {
    const Lease lease = client_->Open(path, WRITE_MODE_REPLACE, 0, named).value();
    EXPECT_THAT(client_->Commit(lease, {}, 0), Succeeds());
  }

  std::optional<FakeDatanode> memory_;
  std::optional<FakeDatanode> disk_;
};

TEST_F(StorageClassTest, NewFileGoesToMemoryOnlyOnRequestOrWhereThereIsNothingElse) {
  EXPECT_EQ(Write("/early").value(), kMemory);
  ASSERT_THAT(client_->Create("/touched"), Succeeds());
  AddDisk();
  EXPECT_EQ(Write("/new").value(), kDisk);
  EXPECT_EQ(Write("/created", WRITE_MODE_CREATE).value(), kDisk);
  EXPECT_EQ(Write("/touched", WRITE_MODE_APPEND).value(), kDisk);
  EXPECT_EQ(Write("/asked", WRITE_MODE_REPLACE, kMemory).value(), kMemory);
}

TEST_F(StorageClassTest, FullOrAbsentDiskDatanodeGivesAnErrorEvenAfterRestarts) {
  AddDisk(/*capacity=*/1);
  EXPECT_THAT(Write("/full"), Fails(kResourceExhausted, "no room for it on any disk datanode"));
  for (int restart = 0; restart < 3; ++restart) {
    Restart();
    EXPECT_THAT(Write("/absent"), Fails(kResourceExhausted, "no disk datanode is in service"));
  }
}

TEST_F(StorageClassTest, ReplacingOrAppendingKeepsTheClassEvenOfAnEmptyFile) {
  AddDisk();
  for (const StorageClass named : {kMemory, kDisk}) {
    WriteNothing("/f", named);
    Restart();
    AddDisk();
    EXPECT_EQ(Write("/f", WRITE_MODE_APPEND).value(), named);
    WriteNothing("/f", STORAGE_CLASS_ANY);
    EXPECT_EQ(Write("/f").value(), named);
  }
}

TEST_F(StorageClassTest, OnlyAReplacementMayNameAnotherClass) {
  AddDisk();
  ASSERT_EQ(Write("/f").value(), kDisk);
  EXPECT_THAT(Write("/f", WRITE_MODE_APPEND, kMemory), Fails(kFailedPrecondition, "is on disk"));
  EXPECT_EQ(Write("/f", WRITE_MODE_REPLACE, kMemory).value(), kMemory);
}

TEST_F(StorageClassTest, FileThatBeganInMemoryStaysThereWhenTheFirstDiskDatanodeJoins) {
  const Lease lease = client_->Open("/f", WRITE_MODE_CREATE).value();
  ASSERT_THAT(client_->Allocate(lease, 0, 1), Succeeds());
  AddDisk();
  EXPECT_EQ(client_->Allocate(lease, 1, 1).value().datanode().storage_class(), kMemory);
}

}  // namespace
}  // namespace namenode
