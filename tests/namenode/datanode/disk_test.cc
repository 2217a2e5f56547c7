#include <atomic>
#include <cerrno>
#include <fstream>
#include <iterator>
#include <thread>

#include "services/namenode/datanode/block_store.h"
#include "services/namenode/datanode/durable_file.h"
#include "tests/namenode/datanode/fixture.h"
#include "tests/namenode/datanode/sync_hook.h"

namespace namenode::datanode_test {
namespace {

namespace fs = std::filesystem;

std::string Contents(const fs::path& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

void Overwrite(const fs::path& path, const std::string& text) { std::ofstream(path) << text; }

bool IsPart(const fs::path& path) { return path.extension() == ".part"; }

class DiskTest : public DatanodeFixture {
 protected:
  DiskTest() { UseDisk(); }

  fs::path Shard() const { return options_.data_dir / "blocks/0"; }
  fs::path Identity() const { return options_.data_dir / "identity"; }

  std::vector<std::string> BlockFiles() const {
    std::vector<std::string> names;
    for (const auto& entry : fs::recursive_directory_iterator(options_.data_dir / "blocks")) {
      if (!entry.is_directory()) names.push_back(entry.path().filename());
    }
    return names;
  }

  bool EventuallyRefusesTheNameNode() {
    return Eventually([&] { return WhyNotServing().find(" namespace ") != std::string::npos; });
  }
};

TEST_P(DiskTest, OneReadFillsSeveralRangesThatLieWithinTheBlock) {
  StartDataNode();
  DatanodeConnection peer = Connect();
  ASSERT_THAT(Put(peer, Name(1), "0123456789"), Succeeds());
  ReadRequest request;
  *request.mutable_block() = Name(1);
  request.add_offsets(7);
  const darpc::Attachment into[] = {{darpc::test::Blank(3), darpc::Access::kWrite},
                                    {darpc::test::Blank(2), darpc::Access::kWrite}};
  EXPECT_THAT(peer.stub.Read(request, {.attachments = into}).Get(),
              Fails(Code::kInvalidArgument, "1 offsets for 2"));
  request.add_offsets(1);
  ASSERT_THAT(peer.stub.Read(request, {.attachments = into}).Get(), Succeeds());
  EXPECT_EQ(into[0].buffer.text(), "789");
  EXPECT_EQ(into[1].buffer.text(), "12");
  EXPECT_EQ(Must(peer.Read(Name(1), 10, 0)), "");
  EXPECT_THAT(peer.Read(Name(1), 8, 3), Fails(Code::kOutOfRange, "block of 10"));
  EXPECT_THAT(peer.Read(Name(1), UINT32_MAX, 2), Fails(Code::kOutOfRange, "block of 10"));
}

TEST_P(DiskTest, ABlockIsSyncedBeforeItHasItsNameAndThatBeforeTheAnswer) {
  StartDataNode();
  DatanodeConnection peer = Connect();
  darpc::test::Record<std::string> syncs;
  const SyncHook hook([&](const fs::path& path) {
    syncs.Add(path.filename().string() + (fs::exists(Shard() / "1-4") ? " named" : " unnamed") +
              (IsPart(path) ? " " + Contents(path) : ""));
    return 0;
  });
  ASSERT_THAT(Put(peer, Name(1), "data"), Succeeds());
  EXPECT_THAT(syncs.items(), ElementsAre("1-4.part unnamed data", "0 named"));
}

TEST_P(DiskTest, ARemovalIsSyncedBeforeTheNameNodeDropsItsTombstone) {
  StartDataNode();
  DatanodeConnection peer = Connect();
  PutFile(peer, "/file", 100);
  std::atomic<int> syncs = 0;
  const SyncHook hook([&](const fs::path& /*directory*/) {
    EXPECT_THAT(BlockFiles(), IsEmpty());
    ++syncs;
    return 0;
  });
  Remove("/file");
  ASSERT_TRUE(EventuallyUses(0));
  EXPECT_EQ(syncs, 1);
}

TEST_P(DiskTest, AFullDiskOrAFailedSyncIsAnErrorThatLeavesNothing) {
  options_.capacity = 4096;
  StartDataNode();
  DatanodeConnection peer = Connect();
  {
    const SyncHook full([](const fs::path&) { return ENOSPC; });
    const absl::Status first = Put(peer, Name(1), "data");
    EXPECT_THAT(first, Fails(Code::kResourceExhausted, "No space left"));
    EXPECT_EQ(Put(peer, Name(4096), "other"), first);
  }
  {
    const SyncHook broken([](const fs::path& path) { return IsPart(path) ? 0 : EIO; });
    EXPECT_THAT(Put(peer, Name(1), "data"), Fails(Code::kInternal, "Input/output error"));
  }
  EXPECT_THAT(BlockFiles(), IsEmpty());
  EXPECT_THAT(List(peer), IsEmpty());
  EXPECT_EQ(CountLogged("No space left"), 1);
  EXPECT_THAT(Put(peer, Name(1), "data"), Succeeds());
}

TEST(GroupSyncTest, ASyncThatIsUnderWayServesNoLaterCaller) {
  GroupSync group;
  std::atomic<int> begun = 0;
  const SyncHook hook([&](const fs::path&) {
    ++begun;
    absl::SleepFor(absl::Milliseconds(1));
    return 0;
  });
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int round = 0; round < 10; ++round) {
        const int before = begun;
        EXPECT_THAT(group.Sync(fs::temp_directory_path()), Succeeds());
        EXPECT_GT(begun, before);
      }
    });
  }
}

TEST_P(DiskTest, SyncsOverlapWhileFurtherWritesQueueAndReadsGoOn) {
  StartDataNode();
  DatanodeConnection peer = Connect();
  ASSERT_THAT(Put(peer, Name(1000), "read me"), Succeeds());
  std::atomic<int> syncing = 0;
  darpc::test::Signal go_on;
  const SyncHook hook([&](const fs::path&) {
    ++syncing;
    return go_on.Await() ? 0 : EIO;
  });
  std::vector<darpc::Future<DataNodeDone>> writes;
  for (int id = 1; id <= 200; ++id) writes.push_back(peer.StartWrite(Name(id), Pattern(100, id)));
  EXPECT_TRUE(Eventually([&] { return !writes[0].Ready() && syncing == 32; }));
  EXPECT_EQ(Must(Get(peer, Name(1000), 7)), "read me");
  go_on.Raise();
  for (auto& write : writes) EXPECT_THAT(write.Get(), Succeeds());
  EXPECT_EQ(List(peer).size(), 201);
}

TEST_P(DiskTest, AConnectionWaitsForItsOwnBuffersAndHoldsUpNobodyElse) {
  StartDataNode();
  DatanodeConnection greedy = Connect();
  DatanodeConnection other = Connect();
  std::atomic<int> large = 0;
  darpc::test::Signal go_on;
  const SyncHook hook([&](const fs::path& path) {
    if (!IsPart(path) || fs::file_size(path) < kMaxStoredBytes) return 0;
    ++large;
    return go_on.Await() ? 0 : EIO;
  });
  const std::string bytes = Pattern(kMaxStoredBytes);
  std::vector<darpc::Future<DataNodeDone>> writes;
  for (int id = 1; id <= 6; ++id) writes.push_back(greedy.StartWrite(Name(id), bytes));
  EXPECT_TRUE(Eventually([&] { return !writes[0].Ready() && large >= 4; }));
  EXPECT_THAT(Put(other, Name(100), "small"), Succeeds());
  EXPECT_EQ(large, 4);
  go_on.Raise();
  for (auto& write : writes) EXPECT_THAT(write.Get(), Succeeds());
}

TEST_P(DiskTest, AWriterThatGoesAwayLeavesNothing) {
  const std::string lost = Pattern(64 << 10);  // No part of it travels with the request.
  options_.capacity = lost.size();
  StartDataNode();
  DatanodeConnection peer = Connect();
  // It is never polled again, so its bytes never come.
  DatanodeConnection stopped = Connect({.mode = darpc::ClientMode::kPassive});
  darpc::Future<DataNodeDone> write = stopped.StartWrite(Name(1), lost);
  const std::string too_large = Pattern(2 * lost.size());
  ASSERT_TRUE(Eventually([&] { return absl::IsAlreadyExists(Put(peer, Name(1), too_large)); }));
  stopped.channel.Close();
  EXPECT_FALSE(write.Get().ok());
  EXPECT_TRUE(Eventually([&] { return Put(peer, Name(2), "next").ok(); }));
  EXPECT_THAT(BlockFiles(), ElementsAre("2-4"));
}

TEST_P(DiskTest, ABlockThatIsFreedWhileBeingWrittenIsRemoved) {
  StartDataNode();
  DatanodeConnection peer = Connect();
  const AllocatedBlock block = Must(Allocate("/file", 100));
  darpc::test::Signal syncing;
  darpc::test::Signal go_on;
  const SyncHook hook([&](const fs::path&) {
    syncing.Raise();
    return go_on.Await() ? 0 : EIO;
  });
  darpc::Future<DataNodeDone> write = peer.StartWrite(block.name, "data");
  ASSERT_TRUE(Eventually([&] { return !write.Ready() && syncing.raised(); }));
  Abandon(block);
  // Once a later block has been freed, the datanode has also been told to free the first.
  Abandon(Must(Allocate("/later", 100)));
  EXPECT_TRUE(EventuallyUses(4096));
  go_on.Raise();
  EXPECT_THAT(write.Get(), Fails(Code::kNotFound, "freed while"));
  EXPECT_TRUE(EventuallyUses(0));
  EXPECT_THAT(BlockFiles(), IsEmpty());
}

TEST_P(DiskTest, AMissingFileIsNotFoundAndOneCutShortIsDataLoss) {
  StartDataNode();
  DatanodeConnection peer = Connect();
  for (const int id : {1, 2, 3, 4}) ASSERT_THAT(Put(peer, Name(id), "data"), Succeeds());
  fs::remove(Shard() / "1-4");
  fs::remove(Shard() / "2-4");
  fs::resize_file(Shard() / "3-4", 3);
  EXPECT_THAT(Get(peer, Name(1), 4), Fails(Code::kNotFound, "block 1"));
  EXPECT_THAT(Get(peer, Name(3), 1), Fails(Code::kDataLoss, "3-4"));
  EXPECT_THAT(List(peer), ElementsAre(Pair(3, 3), Pair(4, 4)));
}

TEST_P(DiskTest, ARestartKeepsTheIdAndTheBlocksButNoHalfOnesNorGarbage) {
  StartDataNode();
  DatanodeConnection before = Connect();
  const AllocatedBlock kept = PutFile(before, "/kept", 5000);
  PutFile(before, "/removed", 5000);
  StopDataNode();
  Remove("/removed");
  Overwrite(Shard() / "77-100.part", "half");
  Overwrite(Shard() / "notes.part", "not a block");
  for (int id = 1; id < 4096; ++id) {  // With the others, more than one page of the report.
    fs::create_hard_link(Shard() / "notes.part",
                         options_.data_dir / "blocks/f" / (std::to_string(15 * 4096 + id) + "-11"));
  }

  options_.capacity = 4096;  // Less than it holds.
  LaunchDataNode();
  datanode_->AwaitFirstAttempt();
  EXPECT_EQ(AsNameNodeSeesIt().discardable().blocks(), 4096);
  Discard();
  DatanodeConnection peer = Connect();
  EXPECT_EQ(Raw(datanode_->id()), kept.name.datanode_id());
  ASSERT_TRUE(EventuallyUses(8192));
  EXPECT_EQ(Must(Get(peer, kept.name, kept.bytes())), Pattern(kept.bytes()));
  EXPECT_THAT(List(peer), ElementsAre(Pair(kept.name.block_id(), kept.bytes())));
  EXPECT_THAT(BlockFiles(),
              testing::UnorderedElementsAre("notes.part", testing::EndsWith("-5016")));
  EXPECT_THAT(Put(peer, Name(1 << 30), "x"), Fails(Code::kResourceExhausted, "no room"));
}

TEST_P(DiskTest, AnotherNameNodeCostsItNothingAndItsOwnGetsItBack) {
  StartNameNode("store");
  StartDataNode();
  DatanodeConnection peer = Connect();
  const AllocatedBlock kept = PutFile(peer, "/kept", 100);
  StartNameNode();
  ASSERT_TRUE(EventuallyRefusesTheNameNode());
  EXPECT_EQ(Must(Get(peer, kept.name, kept.bytes())), Pattern(kept.bytes()));

  LaunchDataNode();
  ASSERT_TRUE(EventuallyRefusesTheNameNode());
  DatanodeConnection again = Connect();
  EXPECT_EQ(Must(Get(again, kept.name, kept.bytes())), Pattern(kept.bytes()));
  EXPECT_FALSE(AsNameNodeSeesIt().live());

  StartNameNode("store");
  ASSERT_TRUE(EventuallyUses(4096));
  EXPECT_EQ(Must(Get(again, kept.name, kept.bytes())), Pattern(kept.bytes()));
}

TEST_P(DiskTest, WithNoBlocksItJoinsAnyNameNodeForGood) {
  StartDataNode();
  StartNameNode();
  ASSERT_TRUE(EventuallyUses(0));
  DatanodeConnection peer = Connect();
  const AllocatedBlock block = PutFile(peer, "/file", 100);
  StartDataNode();
  DatanodeConnection again = Connect();
  EXPECT_EQ(Must(Get(again, block.name, block.bytes())), Pattern(block.bytes()));
}

TEST_P(DiskTest, AWriteInFlightKeepsItFromJoiningAnother) {
  StartDataNode();
  DatanodeConnection peer = Connect();
  const BlockName name = Name(1);
  darpc::test::Signal syncing;
  darpc::test::Signal go_on;
  const SyncHook hook([&](const fs::path&) {
    syncing.Raise();
    return go_on.Await() ? 0 : EIO;
  });
  darpc::Future<DataNodeDone> write = peer.StartWrite(name, "data");
  ASSERT_TRUE(Eventually([&] { return !write.Ready() && syncing.raised(); }));
  StartNameNode();
  EXPECT_TRUE(EventuallyRefusesTheNameNode());
  go_on.Raise();
  EXPECT_THAT(write.Get(), Succeeds());
  EXPECT_EQ(Must(Get(peer, name, 4)), "data");
}

TEST_P(DiskTest, AWriteThatOvertakesTheAnswerToRegisterKeepsItFromJoiningAnother) {
  darpc::test::Signal registering;
  darpc::test::Signal go_on;
  StartDataNode();
  const BlockName name = Name(1);
  StopDataNode();

  // Answers as a NameNode of another namespace would, but only when it is told to.
  class SlowRegistry final : public RegistryRpc::Service {
   public:
    SlowRegistry(darpc::test::Signal& asked, darpc::test::Signal& go) : asked_(asked), go_(go) {}
    absl::Status Register(darpc::Context& context, const RegisterRequest& /*request*/,
                          RegisterReply& reply) override {
      asked_.Raise();
      reply.set_namespace_id(7);
      return pool_.Answer(context, [this] {
        return go_.Await() ? absl::OkStatus() : absl::DeadlineExceededError("never told");
      });
    }

   private:
    darpc::test::Signal& asked_;
    darpc::test::Signal& go_;
    darpc::WorkerPool pool_ = Must(darpc::WorkerPool::Start());
  } registry(registering, go_on);
  const darpc::Server slow = Must(darpc::Server::Start(GetParam().AddressOf(0), {&registry}));
  options_.namenode = slow.address();
  LaunchDataNode();
  ASSERT_TRUE(registering.Await());
  DatanodeConnection peer = Connect();
  EXPECT_THAT(Put(peer, name, "data"), Succeeds());
  go_on.Raise();
  EXPECT_TRUE(EventuallyRefusesTheNameNode());
  EXPECT_EQ(Must(Get(peer, name, 4)), "data");
}

TEST_P(DiskTest, RefusesADirectoryThatIsInUseDamagedNewerOrSomethingElse) {
  StartDataNode();
  DatanodeConnection peer = Connect();
  const AllocatedBlock block = PutFile(peer, "/file", 100);
  EXPECT_THAT(OpenError(), Fails(Code::kFailedPrecondition, "in use by another process"));
  StopDataNode();

  const std::string good = Contents(Identity());
  std::string flipped = good;
  flipped[good.find("namespace ") + 12] ^= 1;
  for (const std::string& bad : {flipped, good.substr(0, 40), good + "x", std::string()}) {
    Overwrite(Identity(), bad);
    EXPECT_THAT(OpenError(), Fails(Code::kDataLoss, "is damaged"));
  }
  Overwrite(Identity(), "darpc datanode format 3\nanything\n");
  EXPECT_THAT(OpenError(), Fails(Code::kFailedPrecondition, "format 3, newer"));
  fs::remove(Identity());
  EXPECT_THAT(OpenError(), Fails(Code::kFailedPrecondition, "no identity file"));

  Overwrite(Identity(), good);
  StartDataNode();
  DatanodeConnection again = Connect();
  EXPECT_EQ(Must(Get(again, block.name, block.bytes())), Pattern(block.bytes()));

  options_.data_dir = scratch_.path();
  EXPECT_THAT(OpenError(), Fails(Code::kFailedPrecondition, "not a datanode's directory"));
  EXPECT_FALSE(fs::exists(scratch_.path() / "blocks"));
  options_.data_dir = scratch_.path() / "data/identity";
  EXPECT_THAT(OpenError(), Fails(Code::kAlreadyExists, "cannot make the directory"));
}

INSTANTIATE_TEST_SUITE_P(On, DiskTest, testing::ValuesIn(darpc::test::Networks()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace namenode::datanode_test
