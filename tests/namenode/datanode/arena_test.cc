#include "services/namenode/datanode/arena.h"

#include <map>
#include <random>
#include <vector>

#include "services/namenode/datanode/block_store.h"
#include "tests/namenode/matchers.h"

namespace namenode::datanode_test {

namespace {

// Allocates and relocates blocks as a MemoryStore does, without touching their bytes.
class ArenaTest : public ::testing::Test {
 protected:
  static constexpr uint64_t kCapacity = 256 << 20;

  absl::Status Add(uint32_t bytes) {
    const BlockId id{++last_id_};
    absl::StatusOr<darpc::Buffer> memory = absl::UnknownError("");
    if (std::optional<darpc::Buffer> gap = arena_->TryAllocate(id, bytes)) {
      memory = *std::move(gap);
    } else {
      for (const Arena::Allocation& allocation : arena_->BeginCompaction()) Relocate(allocation);
      memory = arena_->Allocate(id, bytes);
    }
    if (!memory.ok()) return memory.status();
    blocks_[id] = *std::move(memory);
    used_ += Footprint(bytes);
    return absl::OkStatus();
  }

  void Relocate(const Arena::Allocation& allocation) {
    const auto found = blocks_.find(allocation.block);
    if (found == blocks_.end() || found->second.bytes().data() != allocation.start) return;
    const absl::StatusOr<darpc::Buffer> fresh =
        arena_->Allocate(allocation.block, found->second.size());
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

  // Fills the arena with blocks of a little under `most` bytes.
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
  EXPECT_THAT(filled, Fails(absl::StatusCode::kResourceExhausted, "clients hold grants"));
  EXPECT_LE(arena_->mapped_bytes(), kCapacity / 4 * 9 + 3 * Arena::kSegmentBytes);
  readers_hold_on_ = false;
  granted_.clear();
  EXPECT_THAT(Fill(kMaxStoredBytes), Succeeds());
}

}  // namespace

}  // namespace namenode::datanode_test
