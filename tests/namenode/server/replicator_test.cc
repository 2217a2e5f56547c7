// Tests the Replicator alone, one round at a time.

#include "services/namenode/server/cluster/replicator.h"

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"

namespace namenode {
namespace {

TEST(Replicator, RepairsStartThoughADatanodeKeepsRestarting) {
  constexpr uint64_t kBlocks = 10'000;  // A scan of these takes several rounds.
  const Node file = {.replicas = 2};
  ClusterRecords stored;
  for (const uint64_t id : {1, 2, 3}) {
    Datanode datanode;
    datanode.set_id(id);
    datanode.set_host(absl::StrCat("host", id));
    datanode.set_capacity(id == 3 ? 0 : uint64_t{1} << 40);
    datanode.set_storage_class(STORAGE_CLASS_DISK);
    stored.datanodes.emplace_back(DatanodeId{id}, datanode);
  }
  for (uint64_t id = 1; id <= kBlocks; ++id) {
    stored.blocks.emplace_back(
        BlockId{id}, BlockRecord{.file = &file, .length = 1, .datanodes = {DatanodeId{1}}});
  }
  DatanodeRecords datanodes;
  const History history;
  BlockMap blocks(datanodes, history, /*has_store=*/false);
  blocks.Restore(stored);
  for (auto& [id, datanode] : datanodes)
    datanode.registration = {.has_sent_heartbeat = true, .repairs_blocks = true};

  Replicator replicator(datanodes, blocks, std::chrono::minutes(10));
  bool& third_is_up = datanodes.at(DatanodeId{3}).registration.has_sent_heartbeat;
  for (int round = 0; round < 20; ++round, third_is_up = !third_is_up) {
    replicator.RunRound(Instant());
    ASSERT_TRUE(replicator.is_scanning());
  }
  EXPECT_FALSE(datanodes.at(DatanodeId{2}).registration.repairs.empty());
}

}  // namespace
}  // namespace namenode
