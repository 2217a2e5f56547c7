#include <random>

#include "absl/cleanup/cleanup.h"
#include "darpc/pinned_memory.h"
#include "services/namenode/datanode/arena.h"
#include "services/namenode/datanode/block_store.h"
#include "tests/namenode/datanode/rig.h"

namespace namenode::datanode_test {
namespace {

using MemoryTest = Rig;

darpc::Buffer Text(const char* text) { return darpc::test::Holding(text); }

TEST_P(MemoryTest, OnlyItsWriterSealsABlockAndThenNobodyChangesIt) {
  StartDataNode();
  Peer writer = Connect();
  Peer other = Connect();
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
  Peer peer = Connect();
  Peer other = Connect();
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
    Peer peer = Connect();
    const Allotted old = PutFile(peer, "/old", length);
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
  Peer stopped = Connect({.mode = darpc::ClientMode::kPassive});
  const Allotted lost = Must(Allot("/lost", 100));
  const darpc::Region region = Must(stopped.BeginWrite(lost.name, lost.bytes()));
  ASSERT_THAT(region.Write(0, Text("early")).Get(), Succeeds());
  Abandon(lost);
  ASSERT_TRUE(EventuallyUses(0));

  Peer peer = Connect();
  const Allotted next = PutFile(peer, "/next", 100);
  EXPECT_FALSE(region.Write(0, Text("late")).Get().ok());
  EXPECT_FALSE(stopped.Seal(lost.name).ok());
  EXPECT_EQ(Must(Get(peer, next.name, 0)), Pattern(next.bytes()));
}

TEST_P(MemoryTest, ABlockThatWasFreedWhileBeingWrittenCannotBeSealed) {
  StartDataNode();
  Peer peer = Connect();
  const Allotted block = Must(Allot("/file", 100));
  ASSERT_THAT(peer.BeginWrite(block.name, block.bytes()), Succeeds());
  Abandon(block);
  ASSERT_TRUE(EventuallyUses(0));
  EXPECT_THAT(peer.Seal(block.name), Fails(Code::kNotFound, "no block"));
  EXPECT_THAT(List(peer), IsEmpty());
}

TEST_P(MemoryTest, UnsealedBlocksEndWithTheirConnection) {
  options_.capacity = 8192;
  StartDataNode();
  Peer first = Connect();
  Peer second = Connect();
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
  Peer peer = Connect();
  Peer other = Connect();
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
  Peer peer = Connect();
  const Allotted old = PutFile(peer, "/old", 100);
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
  Peer peer = Connect();
  const std::string bytes = Pattern(kMaxStoredBytes);
  ASSERT_THAT(Put(peer, Name(1), bytes), Succeeds());
  EXPECT_TRUE(Must(Get(peer, Name(1), 0)) == bytes);
  EXPECT_EQ(CountLogged("ulimit -l"), GetParam().transport == darpc::Transport::kRdma ? 1 : 0);
}

// Each round leaves gaps everywhere, and the next has blocks that are too large for them.
TEST_P(MemoryTest, WhatTheNameNodeHasRoomForFitsAfterAnyMixOfSizes) {
  options_.capacity = 1 << 20;
  StartDataNode();
  Peer peer = Connect();
  Peer reader = Connect();
  std::map<std::string, Allotted> files;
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

// Keeps blocks as a MemoryStore does, without touching their bytes.
class ArenaTest : public ::testing::Test {
 protected:
  static constexpr uint64_t kCapacity = 256 << 20;

  absl::Status Add(uint32_t bytes) {
    const BlockId id{++last_id_};
    absl::StatusOr<darpc::Buffer> memory = absl::UnknownError("");
    if (std::optional<darpc::Buffer> gap = arena_->TakeGap(id, bytes)) {
      memory = *std::move(gap);
    } else {
      for (const Arena::Tenant& tenant : arena_->GiveNotice()) Move(tenant);
      memory = arena_->Take(id, bytes);
    }
    if (!memory.ok()) return memory.status();
    blocks_[id] = *std::move(memory);
    used_ += Footprint(bytes);
    return absl::OkStatus();
  }

  void Move(const Arena::Tenant& tenant) {
    const auto found = blocks_.find(tenant.block);
    if (found == blocks_.end() || found->second.bytes().data() != tenant.start) return;
    const absl::StatusOr<darpc::Buffer> fresh = arena_->Take(tenant.block, found->second.size());
    if (!fresh.ok()) return;
    if (readers_hold_on_) granted_.push_back(found->second);
    found->second = *fresh;
    ++moves_;
  }

  void FreeSome(double share) {
    std::erase_if(blocks_, [&](const auto& block) {
      if (!std::bernoulli_distribution(share)(random_)) return false;
      used_ -= Footprint(block.second.size());
      return true;
    });
  }

  // Fills it with blocks of about that size.
  absl::Status Fill(uint32_t most) {
    for (;;) {
      const uint32_t bytes = std::uniform_int_distribution(most - most / 4, most)(random_);
      if (used_ + Footprint(bytes) > kCapacity) return absl::OkStatus();
      if (absl::Status added = Add(bytes); !added.ok()) return added;
    }
  }

  const std::shared_ptr<Arena> arena_ = std::make_shared<Arena>(kCapacity);
  std::map<BlockId, darpc::Buffer> blocks_;
  std::vector<darpc::Buffer> granted_;
  bool readers_hold_on_ = false;
  uint64_t used_ = 0;
  uint64_t last_id_ = 0;
  int moves_ = 0;
  std::mt19937 random_{1};
};

TEST_F(ArenaTest, NeverRefusesNorOverlapsNorGrowsFarPastTheCapacity) {
  for (int round = 0; round < 24; ++round) {
    ASSERT_THAT(Fill(kMaxStoredBytes >> (5 - round % 6)), Succeeds());
    EXPECT_LE(arena_->mapped_bytes(), kCapacity / 8 * 9 + Arena::kSegmentBytes);
    std::map<const std::byte*, size_t> by_start;
    for (const auto& [id, memory] : blocks_) by_start[memory.bytes().data()] = memory.size();
    ASSERT_EQ(by_start.size(), blocks_.size());
    for (auto next = by_start.begin(), block = next++; next != by_start.end(); block = next++) {
      ASSERT_LE(block->first + block->second, next->first);
    }
    FreeSome(0.4);
  }
  EXPECT_GT(moves_, 0);
}

TEST_F(ArenaTest, GapsMergeSoThatNothingMovesOnceAllIsFreed) {
  ASSERT_THAT(Fill(100000), Succeeds());
  FreeSome(0.5);
  FreeSome(1);
  ASSERT_THAT(Fill(kMaxStoredBytes), Succeeds());
  EXPECT_EQ(moves_, 0);
  EXPECT_LE(arena_->mapped_bytes(), kCapacity / 8 * 9 + Arena::kSegmentBytes);
}

TEST_F(ArenaTest, GrantsOnMovedBlocksCannotMakeItGrowWithoutBound) {
  readers_hold_on_ = true;
  absl::Status filled;
  for (int round = 0; round < 200 && filled.ok(); ++round) {
    FreeSome(0.4);
    filled = Fill(kMaxStoredBytes >> (5 - round % 6));
  }
  EXPECT_THAT(filled, Fails(Code::kResourceExhausted, "clients hold grants"));
  EXPECT_LE(arena_->mapped_bytes(), kCapacity / 4 * 9 + 3 * Arena::kSegmentBytes);
  readers_hold_on_ = false;
  granted_.clear();
  EXPECT_THAT(Fill(kMaxStoredBytes), Succeeds());
}

}  // namespace
}  // namespace namenode::datanode_test
