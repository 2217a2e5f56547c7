// Tests the behaviour that memory and disk datanodes share.

#include <thread>

#include "services/namenode/datanode/block_store.h"
#include "tests/namenode/datanode/fixture.h"

namespace namenode::datanode_test {
namespace {

class BlocksTest : public DatanodeFixture {
 protected:
  void OnBothClasses(absl::FunctionRef<void(DatanodeConnection& peer)> test) {
    InMemoryAndOnDisk([&](const std::string& /*store*/) {
      DatanodeConnection peer = Connect();
      test(peer);
    });
  }
};

TEST_P(BlocksTest, ComeBackAsWrittenOnAnotherConnection) {
  OnBothClasses([&](DatanodeConnection& peer) {
    DatanodeConnection reader = Connect();
    std::map<uint64_t, uint32_t> expected;
    for (const uint32_t size : {1U, 4096U, 4097U, 300000U, kMaxStoredBytes}) {
      ASSERT_THAT(Put(peer, Name(size), Pattern(size, size)), Succeeds());
      expected[size] = size;
    }
    for (const auto& [id, size] : expected) {
      EXPECT_TRUE(Must(Get(reader, Name(id), size)) == Pattern(size, size)) << size;
    }
    EXPECT_EQ(List(reader), expected);
  });
}

TEST_P(BlocksTest, BadRequestsAreRefusedAndChangeNothing) {
  OnBothClasses([&](DatanodeConnection& peer) {
    ASSERT_THAT(Put(peer, Name(1), "first"), Succeeds());
    EXPECT_THAT(Put(peer, Name(1), "other"), Fails(Code::kAlreadyExists, "block 1"));
    EXPECT_THAT(Put(peer, Name(0), "x"), Fails(Code::kInvalidArgument, "id 0"));
    EXPECT_THAT(Put(peer, Name(2), ""), Fails(Code::kInvalidArgument, "not 0"));
    EXPECT_THAT(Put(peer, Name(2), Pattern(kMaxStoredBytes + 1)),
                Fails(Code::kInvalidArgument, "1 to 4202496 bytes"));
    EXPECT_THAT(Get(peer, Name(2), 1), Fails(Code::kNotFound, "block 2"));

    BlockName stranger = Name(1);
    stranger.set_datanode_id(7);
    BlockName foreigner = Name(1);
    foreigner.set_namespace_id(7);
    EXPECT_THAT(Get(peer, stranger, 5), Fails(Code::kFailedPrecondition, "for datanode"));
    EXPECT_THAT(Put(peer, stranger, "x"), Fails(Code::kFailedPrecondition, "for datanode"));
    EXPECT_THAT(Get(peer, foreigner, 5), Fails(Code::kFailedPrecondition, "for namespace"));
    EXPECT_THAT(Put(peer, foreigner, "x"), Fails(Code::kFailedPrecondition, "for namespace"));
    EXPECT_THAT(peer.stub.ListBlocks(ListBlocksRequest()).Get(),
                Fails(Code::kFailedPrecondition, "for datanode"));
    const absl::Status other_class = options_.data_dir.empty() ? peer.Read(Name(1), 0, 5).status()
                                                               : peer.BeginRead(Name(1)).status();
    EXPECT_THAT(other_class, Fails(Code::kUnimplemented, ""));

    EXPECT_EQ(Must(Get(peer, Name(1), 5)), "first");
    EXPECT_THAT(List(peer), ElementsAre(Pair(1, 5)));
  });
}

TEST_P(BlocksTest, AreCountedAsTheNameNodeCountsThem) {
  options_.capacity = 4 * 4096 + 100;
  OnBothClasses([&](DatanodeConnection& peer) {
    PutFile(peer, "/two-pages", 4089);
    PutFile(peer, "/one-page", 4088);
    PutFile(peer, "/one-byte", 1);
    EXPECT_FALSE(Allocate("/more", 1).ok());
    EXPECT_THAT(Put(peer, Name(1 << 30), "x"), Fails(Code::kResourceExhausted, "--capacity"));

    Remove("/two-pages");
    ASSERT_TRUE(EventuallyUses(8192));
    PutFile(peer, "/again", 8000);
    EXPECT_EQ(List(peer).size(), 3);
  });
}

TEST_P(BlocksTest, OfAWriterWithoutALeaseComeBackThroughTheRollingReport) {
  options_.report_interval = absl::ZeroDuration();
  OnBothClasses([&](DatanodeConnection& peer) {
    const AllocatedBlock kept = PutFile(peer, "/kept", 100);
    const AllocatedBlock late = Must(Allocate("/late", 100));
    Abandon(late);
    ASSERT_TRUE(EventuallyUses(4096));
    // The report may overtake the write, which then fails.
    ASSERT_TRUE(Eventually([&] { return Put(peer, late.name, "late").ok(); }));
    EXPECT_TRUE(Eventually([&] { return !List(peer).contains(late.name.block_id()); }));
    EXPECT_THAT(List(peer), ElementsAre(Pair(kept.name.block_id(), kept.bytes())));
  });
}

TEST_P(BlocksTest, SurviveARestartOfTheNameNodeIfTheyWereCommitted) {
  InMemoryAndOnDisk([&](const std::string& store) {
    DatanodeConnection peer = Connect();
    const AllocatedBlock kept = PutFile(peer, "/kept", 100);
    ASSERT_THAT(Put(peer, Must(Allocate("/never-closed", 100)).name, "lost"), Succeeds());
    StartNameNode(store);
    ASSERT_TRUE(EventuallyUses(4096));
    EXPECT_THAT(List(peer), ElementsAre(Pair(kept.name.block_id(), kept.bytes())));
    EXPECT_EQ(Must(Get(peer, kept.name, kept.bytes())), Pattern(kept.bytes()));
  });
}

TEST_P(BlocksTest, AreWrittenReadAndFreedOnSeveralCoresAtOnce) {
  OnBothClasses([&](DatanodeConnection& /*peer*/) {
    std::vector<std::thread> clients;
    clients.reserve(4);
    for (int client = 0; client < 4; ++client) {
      clients.emplace_back([this, client] {
        DatanodeConnection writer = Connect({.server_core = client % 2});
        DatanodeConnection reader = Connect({.server_core = 1 - client % 2});
        const std::string path = "/" + std::to_string(client);
        for (int round = 0; round < 15; ++round) {
          const AllocatedBlock block = PutFile(writer, path, 1 + (round * 37117 + client) % 200000);
          EXPECT_TRUE(Must(Get(reader, block.name, block.bytes())) == Pattern(block.bytes()));
        }
        Remove(path);
      });
    }
    for (std::thread& client : clients) client.join();
    EXPECT_TRUE(EventuallyUses(0));
  });
}

INSTANTIATE_TEST_SUITE_P(On, BlocksTest, testing::ValuesIn(darpc::test::Networks()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace namenode::datanode_test
