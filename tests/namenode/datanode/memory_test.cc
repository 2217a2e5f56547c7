#include "absl/cleanup/cleanup.h"
#include "darpc/pinned_memory.h"
#include "services/namenode/datanode/block_store.h"
#include "tests/namenode/datanode/fixture.h"

namespace namenode::datanode_test {
namespace {

using MemoryTest = DatanodeFixture;

darpc::Buffer Text(const char* text) { return darpc::test::Holding(text); }

TEST_P(MemoryTest, OnlyItsWriterSealsABlockAndThenNobodyChangesIt) {
  StartDataNode();
  DatanodeConnection writer = Connect();
  DatanodeConnection other = Connect();
  const darpc::Region region = Must(writer.BeginWrite(Name(1), 4));
  ASSERT_THAT(region.Write(0, Text("good")).Get(), Succeeds());
  EXPECT_THAT(other.BeginRead(Name(1)), Fails(Code::kNotFound, "block 1"));
  EXPECT_THAT(other.Seal(Name(1)), Fails(Code::kFailedPrecondition, "no grant"));
  EXPECT_THAT(List(other), IsEmpty());
  EXPECT_THAT(writer.Release(Name(1)), Succeeds());

  ASSERT_THAT(writer.Seal(Name(1)), Succeeds());
  EXPECT_FALSE(region.Write(0, Text("late")).Get().ok());
  const darpc::Region view = Must(writer.BeginRead(Name(1)));
  EXPECT_FALSE(view.Write(0, Text("edit")).Get().ok());
  EXPECT_THAT(writer.Seal(Name(1)), Succeeds());
  EXPECT_EQ(Must(ReadAll(view)), "good");
}

TEST_P(MemoryTest, AReadGrantIsTheSameUntilItIsReleased) {
  StartDataNode();
  DatanodeConnection peer = Connect();
  DatanodeConnection other = Connect();
  ASSERT_THAT(Put(peer, Name(1), "data"), Succeeds());
  const darpc::Region region = Must(peer.BeginRead(Name(1)));
  EXPECT_EQ(Must(peer.stub.BeginRead(Name(1)).Get()).handle(),
            Must(peer.stub.BeginRead(Name(1)).Get()).handle());
  EXPECT_THAT(other.Release(Name(1)), Succeeds());
  EXPECT_EQ(Must(ReadAll(region)), "data");
  EXPECT_THAT(peer.Release(Name(1)), Succeeds());
  EXPECT_FALSE(ReadAll(region).ok());
}

TEST_P(MemoryTest, AFreedBlockLosesItsGrantsAndNeverShowsItsBytes) {
  for (const uint32_t length : {5000, 1 << 20}) {
    options_.capacity = Footprint(StoredBytes(length));
    StartDataNode();
    DatanodeConnection peer = Connect();
    const AllocatedBlock old = PutFile(peer, "/old", length);
    const darpc::Region stale = Must(peer.BeginRead(old.name));
    Remove("/old");
    ASSERT_TRUE(EventuallyUses(0));
    EXPECT_FALSE(ReadAll(stale).ok());

    const darpc::Region fresh = Must(peer.BeginWrite(Name(1 << 30), old.bytes()));
    EXPECT_TRUE(Must(ReadAll(fresh)) == std::string(old.bytes(), '\0'));
    ASSERT_THAT(fresh.Write(0, Text("new")).Get(), Succeeds());
    ASSERT_THAT(peer.Seal(Name(1 << 30)), Succeeds());
    EXPECT_TRUE(Must(Get(peer, Name(1 << 30), 0)) == "new" + std::string(old.bytes() - 3, '\0'));
  }
}

// A passive client that nobody polls answers nothing, like a stopped process.
TEST_P(MemoryTest, AStoppedWriterLosesItsBlockAndCannotTouchTheNext) {
  options_.capacity = 4096;
  StartDataNode();
  DatanodeConnection stopped = Connect({.mode = darpc::ClientMode::kPassive});
  const AllocatedBlock lost = Must(Allocate("/lost", 100));
  const darpc::Region region = Must(stopped.BeginWrite(lost.name, lost.bytes()));
  ASSERT_THAT(region.Write(0, Text("early")).Get(), Succeeds());
  Abandon(lost);
  ASSERT_TRUE(EventuallyUses(0));

  DatanodeConnection peer = Connect();
  const AllocatedBlock next = PutFile(peer, "/next", 100);
  EXPECT_FALSE(region.Write(0, Text("late")).Get().ok());
  EXPECT_FALSE(stopped.Seal(lost.name).ok());
  EXPECT_EQ(Must(Get(peer, next.name, 0)), Pattern(next.bytes()));
}

TEST_P(MemoryTest, ABlockThatWasFreedWhileBeingWrittenCannotBeSealed) {
  StartDataNode();
  DatanodeConnection peer = Connect();
  const AllocatedBlock block = Must(Allocate("/file", 100));
  ASSERT_THAT(peer.BeginWrite(block.name, block.bytes()), Succeeds());
  Abandon(block);
  ASSERT_TRUE(EventuallyUses(0));
  EXPECT_THAT(peer.Seal(block.name), Fails(Code::kNotFound, "no block"));
  EXPECT_THAT(List(peer), IsEmpty());
}

TEST_P(MemoryTest, UnsealedBlocksEndWithTheirConnection) {
  options_.capacity = 8192;
  StartDataNode();
  DatanodeConnection first = Connect();
  DatanodeConnection second = Connect();
  ASSERT_THAT(Put(first, Name(1), "sealed"), Succeeds());
  ASSERT_THAT(first.BeginRead(Name(1)), Succeeds());
  ASSERT_THAT(first.BeginWrite(Name(2), 10), Succeeds());
  EXPECT_THAT(Put(second, Name(3), "x"), Fails(Code::kResourceExhausted, "no room"));
  first.channel.Close();
  EXPECT_TRUE(Eventually([&] { return Put(second, Name(2), "anew").ok(); }));
  EXPECT_THAT(List(second), ElementsAre(Pair(1, 6), Pair(2, 4)));
}

TEST_P(MemoryTest, EachConnectionHasALimitOnGrants) {
  options_.max_grants = 2;
  StartDataNode();
  DatanodeConnection peer = Connect();
  DatanodeConnection other = Connect();
  for (const int id : {1, 2, 3}) ASSERT_THAT(Put(peer, Name(id), "data"), Succeeds());
  ASSERT_THAT(peer.BeginRead(Name(1)), Succeeds());
  ASSERT_THAT(peer.BeginWrite(Name(4), 1), Succeeds());
  EXPECT_THAT(peer.BeginRead(Name(2)), Fails(Code::kResourceExhausted, "2 blocks"));
  EXPECT_THAT(peer.BeginWrite(Name(5), 1), Fails(Code::kResourceExhausted, "2 blocks"));
  EXPECT_THAT(peer.BeginRead(Name(1)), Succeeds());
  EXPECT_THAT(other.BeginRead(Name(2)), Succeeds());
  ASSERT_THAT(peer.Release(Name(1)), Succeeds());
  EXPECT_THAT(peer.BeginRead(Name(2)), Succeeds());
}

TEST_P(MemoryTest, DiscardForAnotherNamespaceEndsItsGrantsAndARestartGivesItANewId) {
  options_.capacity = 4096;
  StartDataNode();
  DatanodeConnection peer = Connect();
  const AllocatedBlock old = PutFile(peer, "/old", 100);
  const darpc::Region stale = Must(peer.BeginRead(old.name));
  StartNameNode();
  ASSERT_TRUE(Eventually([&] { return AsNameNodeSeesIt().has_discardable(); }));
  Discard();
  ASSERT_TRUE(EventuallyUses(0));
  EXPECT_FALSE(ReadAll(stale).ok());
  EXPECT_THAT(peer.BeginRead(old.name), Fails(Code::kFailedPrecondition, "for namespace"));
  EXPECT_THAT(List(peer), IsEmpty());
  PutFile(peer, "/new", 100);

  const DatanodeId before = datanode_->id();
  StartDataNode();
  EXPECT_NE(datanode_->id(), before);
}

TEST_P(MemoryTest, WorksWithLessLockedMemoryThanCapacity) {
  const absl::Cleanup restore = [budget = darpc::PinnedMemoryInUse().budget] {
    darpc::SetPinnedMemoryBudget(budget);
  };
  darpc::SetPinnedMemoryBudget(4 << 20);
  StartDataNode();
  DatanodeConnection peer = Connect();
  const std::string bytes = Pattern(kMaxStoredBytes);
  ASSERT_THAT(Put(peer, Name(1), bytes), Succeeds());
  EXPECT_TRUE(Must(Get(peer, Name(1), 0)) == bytes);
  EXPECT_EQ(CountLogged("ulimit -l"), GetParam().transport == darpc::Transport::kRdma ? 1 : 0);
}

// Each round leaves gaps everywhere, and the next has blocks that are too large for them.
TEST_P(MemoryTest, WhatTheNameNodeHasRoomForFitsAfterAnyMixOfSizes) {
  options_.capacity = 1 << 20;
  StartDataNode();
  DatanodeConnection peer = Connect();
  DatanodeConnection reader = Connect();
  std::map<std::string, AllocatedBlock> files;
  std::optional<darpc::Region> held;
  uint64_t used = 0;
  for (const uint32_t length : {8000, 20000, 50000, 110000, 230000, 470000}) {
    const uint64_t footprint = Footprint(StoredBytes(length));
    for (int i = 0; used + footprint <= options_.capacity; ++i, used += footprint) {
      const std::string path = "/" + std::to_string(length) + "-" + std::to_string(1000 + i);
      files.emplace(path, PutFile(peer, path, length));
    }
    if (!held.has_value()) held = Must(reader.BeginRead(files.begin()->second.name));
    int place = 0;
    std::erase_if(files, [&](const auto& file) {
      if (file.first == "/8000-1000" || ++place % 3 == 0) return false;
      Remove(file.first);
      used -= Footprint(file.second.bytes());
      return true;
    });
    ASSERT_TRUE(EventuallyUses(used));
    for (const auto& [path, block] : files) {
      EXPECT_TRUE(Must(Get(peer, block.name, 0)) == Pattern(block.bytes())) << path;
    }
  }
  EXPECT_EQ(Must(ReadAll(*held)), Pattern(held->size()));
}

INSTANTIATE_TEST_SUITE_P(On, MemoryTest, testing::ValuesIn(darpc::test::Networks()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace namenode::datanode_test
