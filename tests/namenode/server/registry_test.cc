// Tests how datanodes register, get blocks and are told to free them.

#include "tests/namenode/server/fixture.h"

namespace namenode {
namespace {

using enum absl::StatusCode;
using ::testing::ElementsAre;
using namespace std::chrono_literals;

class Registry : public NameNodeFixture {
 protected:
  std::string NewPath() { return "/" + std::to_string(++files_); }

  // Returns the datanodes of a new file's first blocks.
  std::vector<uint64_t> Placed(const BlockingClient& caller, int blocks,
                               StorageClass storage_class = STORAGE_CLASS_ANY) {
    const Lease lease = caller.Open(NewPath(), WRITE_MODE_REPLACE, 0, storage_class).value();
    std::vector<uint64_t> ids(blocks);
    for (int i = 0; i < blocks; ++i) ids[i] = caller.Allocate(lease, i, 1).value().datanode().id();
    return ids;
  }

  int files_ = 0;
};

TEST_F(Registry, PlacementGoesByClassThenOwnHostThenInTurn) {
  Start();
  const FakeDatanode datanodes[] = {{address(), 1},
                                    {address(), 2},
                                    {address(), 3, 2 * Footprint(1), STORAGE_CLASS_MEMORY, "near"},
                                    {address(), 4, 1 << 20, STORAGE_CLASS_DISK}};
  for (const FakeDatanode& datanode : datanodes) datanode.Join();
  const BlockingClient near(address(), "near");
  EXPECT_THAT(Placed(near, 2, STORAGE_CLASS_DISK), ElementsAre(4, 4));
  EXPECT_THAT(Placed(near, 5, STORAGE_CLASS_MEMORY), ElementsAre(3, 3, 1, 2, 1));
  EXPECT_THAT(Placed(*client_, 4), ElementsAre(4, 4, 4, 4));
}

TEST_F(Registry, AvoidedDatanodeLosesTheBlockToAnother) {
  Start();
  const FakeDatanode datanodes[] = {{address(), 1}, {address(), 2}};
  for (const FakeDatanode& datanode : datanodes) datanode.Join();
  const Lease lease = client_->Open("/f", WRITE_MODE_REPLACE).value();
  const uint64_t first = client_->Allocate(lease, 0, 1).value().block_id();
  const AllocateBlockReply second = client_->Allocate(lease, 0, 1, /*avoid=*/1).value();
  EXPECT_EQ(second.datanode().id(), 2);
  EXPECT_NE(second.block_id(), first);
  EXPECT_THAT(datanodes[0].AwaitBlocksToFree(), ElementsAre(first));
}

TEST_F(Registry, DatanodeGetsBlocksFromItsFirstHeartbeatUntilItFallsSilentOrGoes) {
  Start();
  const auto takes_blocks = [&] { return client_->Open(NewPath(), WRITE_MODE_REPLACE, 1); };
  const FakeDatanode datanode(address(), 1);
  ASSERT_THAT(datanode.Register(), Succeeds());
  EXPECT_THAT(takes_blocks(), Fails(kUnavailable, "no datanode is in service"));
  ASSERT_THAT(datanode.Heartbeat().Get(), Succeeds());
  EXPECT_THAT(takes_blocks(), Succeeds());
  AdvanceClock(10s);
  EXPECT_THAT(takes_blocks(), Fails(kResourceExhausted, "no datanode is in service"));
  const darpc::Future<HeartbeatReply> heartbeat = datanode.Heartbeat();
  EXPECT_TRUE(Eventually([&] { return takes_blocks().ok(); }));
  datanode.Disconnect();
  EXPECT_TRUE(Eventually([&] { return !takes_blocks().ok(); }));
}

TEST_F(Registry, OnlyBlocksThatThisRunHasIssuedAndLetGoAreGarbage) {
  Start();
  const FakeDatanode datanode(address(), 1);
  datanode.Join();
  const uint64_t kept = client_->Put("/kept", 1);
  const uint64_t removed = client_->Put("/removed", 1);
  const Lease lease = client_->Open("/open", WRITE_MODE_REPLACE).value();
  const uint64_t open = client_->Allocate(lease, 0, 1).value().block_id();
  ASSERT_THAT(client_->Remove("/removed"), Succeeds());
  const darpc::Future<HeartbeatReply> heartbeat = datanode.Heartbeat(datanode.AwaitBlocksToFree());
  ASSERT_TRUE(Eventually([&] { return client_->GetUsage().datanodes(0).blocks() == 2; }));
  EXPECT_THAT(datanode.ReportBlocks({kept, removed, open, open + 1, 999}).value(),
              ElementsAre(removed));
}

TEST_F(Registry, NothingIsGarbageToANameNodeThatHasNotShownItsNamespace) {
  Start();
  const uint64_t before = client_->GetUsage().namespace_id();
  Start();
  const FakeDatanode datanode(address(), 1);
  EXPECT_THAT(datanode.Register(before), Fails(kFailedPrecondition, "blocks of namespace"));
  EXPECT_THAT(datanode.ReportBlocks({5}), Fails(kFailedPrecondition, "has registered"));
  EXPECT_THAT(datanode.Heartbeat().Get(), Fails(kFailedPrecondition, "has registered"));
}

TEST_F(Registry, SecondDatanodeWithTheSameIdWaitsForTheFirstToFallSilent) {
  Start();
  const FakeDatanode first(address(), 1);
  const FakeDatanode copy(address(), 1);
  first.Join();
  EXPECT_THAT(copy.Register(), Fails(kAlreadyExists, "has the same id"));
  AdvanceClock(10s);
  EXPECT_THAT(copy.Register(), Succeeds());
  EXPECT_THAT(first.Heartbeat().Get(), Fails(kFailedPrecondition, "has registered"));
  EXPECT_THAT(FakeDatanode(address(), 0).Register(), Fails(kInvalidArgument, "needs an id"));
}

}  // namespace
}  // namespace namenode
