// Tests a datanode whose NameNode has an older, empty or foreign store, or is an earlier release.

#include <utility>

#include "tests/namenode/datanode/fixture.h"

namespace namenode::datanode_test {
namespace {

namespace fs = std::filesystem;

class RollbackTest : public DatanodeFixture {
 protected:
  // The copy is taken while the NameNode runs, and is also what a crash would leave.
  void Copy(const std::string& from, const std::string& to) const {
    fs::remove_all(scratch_.path() / to);
    fs::copy(scratch_.path() / from, scratch_.path() / to, fs::copy_options::recursive);
  }

  // Starts the NameNode on `store`, and waits until the datanode has joined it.
  void SwitchTo(const std::string& store) {
    StartNameNode(store);
    ASSERT_TRUE(Eventually([&] { return AsNameNodeSeesIt().live(); }));
    ASSERT_TRUE(datanode_->AwaitInService(kWaitLimit));
  }

  // Starts the NameNode on `store`, and waits until the datanode has logged why it does not join.
  void SwitchToRefused(const std::string& store, const std::string& why) {
    StartNameNode(store);
    ASSERT_TRUE(Eventually([&] { return AsNameNodeSeesIt().divergence() != DIVERGENCE_NONE; }));
    EXPECT_TRUE(Eventually([&] { return WhyNotServing().find(why) != std::string::npos; }));
    EXPECT_TRUE(Eventually([&] { return CountLogged(why) > 0; }));
  }

  bool Has(const AllocatedBlock& block) {
    DatanodeConnection peer = Connect();
    const absl::StatusOr<std::string> bytes = Get(peer, block.name, block.bytes());
    return bytes.ok() && *bytes == Pattern(block.bytes());
  }

  AllocatedBlock Store(const std::string& path) {
    DatanodeConnection peer = Connect();
    return PutFile(peer, path, 100);
  }
};

TEST_P(RollbackTest, OlderCopyCostsNothingAndTheOriginalGetsItBack) {
  InMemoryAndOnDisk([&](const std::string& original) {
    const AllocatedBlock shared = Store("/shared");
    Copy(original, "copy");
    SwitchTo(original);
    const AllocatedBlock later = Store("/later");

    SwitchToRefused("copy", "older copy");
    Remove("/shared");
    SwitchToRefused("copy", "older copy");
    SwitchTo(original);
    EXPECT_TRUE(Has(shared));
    EXPECT_TRUE(Has(later));
  });
}

TEST_P(RollbackTest, DiskDatanodeThatWasDownRemembersWhatItHadSeen) {
  UseDisk();
  StartNameNode("original");
  StartDataNode();
  const AllocatedBlock shared = Store("/shared");
  Store("/removed");
  Copy("original", "copy");
  Remove("/removed");
  ASSERT_TRUE(EventuallyUses(4096));
  StopDataNode();

  StartNameNode("copy");
  Remove("/shared");
  LaunchDataNode();
  datanode_->AwaitFirstAttempt();
  EXPECT_THAT(WhyNotServing(), HasSubstr("older copy"));
  EXPECT_TRUE(Has(shared));
}

TEST_P(RollbackTest, BlocksWrittenUnderTheCopySurviveTheReturnToTheOriginal) {
  InMemoryAndOnDisk([&](const std::string& original) {
    const AllocatedBlock shared = Store("/shared");
    Copy(original, "copy");
    SwitchTo("copy");
    const AllocatedBlock under_copy = Store("/under-copy");
    SwitchToRefused(original, "older copy");
    EXPECT_TRUE(Has(shared));
    EXPECT_TRUE(Has(under_copy));
  });
}

TEST_P(RollbackTest, DiscardAcceptsTheCopyAndARemovalThereOfALostFileHurtsNoOther) {
  InMemoryAndOnDisk([&](const std::string& original) {
    const AllocatedBlock shared = Store("/shared");
    Store("/removed-later");
    Copy(original, "copy");
    Remove("/removed-later");
    const AllocatedBlock later = Store("/later");
    ASSERT_TRUE(EventuallyUses(8192));

    SwitchToRefused("copy", "older copy");
    EXPECT_EQ(AsNameNodeSeesIt().discardable().bytes(), 4096);
    Discard();
    ASSERT_TRUE(EventuallyUses(8192));
    EXPECT_FALSE(Has(later));
    const AllocatedBlock fresh = Store("/fresh");
    Remove("/removed-later");
    ASSERT_TRUE(EventuallyUses(8192));
    SwitchTo("copy");
    EXPECT_TRUE(Has(shared));
    EXPECT_TRUE(Has(fresh));
  });
  EXPECT_EQ(CountLogged("deleted 1 block (4096 bytes) that an operator discarded"), 2);
  EXPECT_EQ(CountLogged("deleted"), 2);
}

TEST_P(RollbackTest, EmptyNameNodeCostsNothingUntilADiscard) {
  InMemoryAndOnDisk([&](const std::string& own) {
    const AllocatedBlock block = Store("/file");
    SwitchToRefused(own + "-mistyped", "another namespace");
    SwitchTo(own);
    EXPECT_TRUE(Has(block));

    SwitchToRefused(own + "-mistyped", "another namespace");
    Discard();
    ASSERT_TRUE(EventuallyUses(0));
    EXPECT_FALSE(Has(block));
    EXPECT_TRUE(Has(Store("/file")));
  });
}

TEST_P(RollbackTest, UncommittedBlocksThatItDeletesAreLoggedAsTotals) {
  StartDataNode();
  DatanodeConnection peer = Connect();
  for (int i = 0; i < 20; ++i) {
    const AllocatedBlock block = Must(Allocate("/file", 100));
    ASSERT_THAT(Put(peer, block.name, "never committed"), Succeeds());
    Abandon(block);
    ASSERT_TRUE(EventuallyUses(0));
  }
  StopDataNode();
  int total = 0;
  for (const std::string& line : log_.items()) {
    if (line.ends_with("never committed")) total += std::stoi(line.substr(sizeof "deleted"));
  }
  EXPECT_EQ(total, 20);
  EXPECT_LT(CountLogged("never committed"), 20);
}

// Acts as a NameNode of format 1 whose store is an older copy. It reports every block as garbage,
// and frees block 1, whose id it has issued again to a writer that then failed.
class RegistryWithoutHistory final : public RegistryRpc::Service {
 public:
  explicit RegistryWithoutHistory(uint64_t namespace_id) : namespace_id_(namespace_id) {}

  absl::Status Register(darpc::Context& /*context*/, const RegisterRequest& /*request*/,
                        RegisterReply& reply) override {
    reply.set_namespace_id(namespace_id_);
    return absl::OkStatus();
  }

  absl::Status ReportBlocks(darpc::Context& /*context*/, const ReportBlocksRequest& request,
                            ReportBlocksReply& reply) override {
    *reply.mutable_garbage() = request.block_ids();
    has_report_ = true;
    return absl::OkStatus();
  }

  absl::Status Heartbeat(darpc::Context& context, const HeartbeatRequest& request,
                         HeartbeatReply& reply) override {
    if (!request.freed().empty()) answered.Raise();
    if (std::exchange(has_report_, false)) reply.add_to_free(1);
    co_return co_await context.core().Sleep(absl::Milliseconds(10));
  }

  darpc::test::Signal answered;

 private:
  const uint64_t namespace_id_;
  bool has_report_ = false;
};

TEST_P(RollbackTest, NameNodeWithoutAHistoryCannotCallABlockGarbage) {
  UseDisk();
  namespace_id_ = 7;
  RegistryWithoutHistory registry(namespace_id_);
  const darpc::Server old = Must(darpc::Server::Start(GetParam().AddressOf(0), {&registry}));
  options_.namenode = old.address();
  const auto restart = [&] {
    LaunchDataNode();
    ASSERT_TRUE(datanode_->AwaitInService(kWaitLimit));
  };
  restart();
  const AllocatedBlock block = {.name = Name(1), .epoch = 0, .length = 100};
  DatanodeConnection peer = Connect();
  ASSERT_THAT(Put(peer, block.name, Pattern(block.bytes())), Succeeds());
  restart();
  ASSERT_TRUE(registry.answered.Await());
  EXPECT_TRUE(Has(block));
  EXPECT_EQ(CountLogged("upgrade the NameNode"), 1);
}

TEST_P(RollbackTest, NameNodeWithoutAHistoryIsRefusedAfterOneWithIt) {
  UseDisk();
  StartDataNode();
  const AllocatedBlock block = Store("/file");
  RegistryWithoutHistory registry(namespace_id_);
  const darpc::Server old = Must(darpc::Server::Start(GetParam().AddressOf(0), {&registry}));
  options_.namenode = old.address();
  LaunchDataNode();
  datanode_->AwaitFirstAttempt();
  EXPECT_THAT(WhyNotServing(), HasSubstr("upgrade the NameNode"));
  EXPECT_TRUE(Has(block));
}

INSTANTIATE_TEST_SUITE_P(On, RollbackTest, testing::ValuesIn(darpc::test::Networks()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace namenode::datanode_test
