// Tests what a NameNode lets a datanode delete after a crash, and when its store is an older copy.

#include <algorithm>
#include <set>

#include "services/namenode/server/store/history.h"
#include "tests/namenode/server/fixture.h"

namespace namenode {
namespace {

using enum absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using namespace std::chrono_literals;

class HistoryRestoreTest : public OnEachStore {
 protected:
  HistoryRestoreTest() {
    StartOn("original");
    Rejoin({});
  }

  void StartOn(const std::string& store) {
    UseStore(store);
    Start();
  }

  // Registers a datanode that has `blocks` and has seen `position_`. Expects that none is garbage.
  HeartbeatReply Rejoin(const std::vector<uint64_t>& blocks) {
    datanode_.emplace(address(), 1, 1 << 20, storage_class_);
    EXPECT_THAT(datanode_->Register(client_->GetUsage().namespace_id(), position_), Succeeds());
    EXPECT_THAT(datanode_->ReportBlocks(blocks).value(), IsEmpty());
    HeartbeatReply reply = datanode_->Heartbeat().Get().value();
    if (position_.has_value() && reply.has_position()) position_ = reply.position();
    return reply;
  }

  void Leave() {
    datanode_->Disconnect();
    ASSERT_TRUE(Eventually(
        [&] { return std::ranges::none_of(client_->GetUsage().datanodes(), &Datanode::live); }));
  }

  absl::Status Discard(const Usage& shown) const {
    DiscardRequest request;
    request.set_datanode_id(1);
    request.set_run(shown.run());
    *request.mutable_amount() = shown.datanodes(0).discardable();
    return client_->stub().Discard(request).Get().status();
  }

  StorageClass storage_class_ = STORAGE_CLASS_DISK;
  std::optional<HistoryPosition> position_ = HistoryPosition();
  std::optional<FakeDatanode> datanode_;
};
NAMENODE_ON_DURABLE_STORES(HistoryRestoreTest);

TEST_P(HistoryRestoreTest, StartsFromTheSameCopyIssueDifferentBlockIds) {
  CopyStoreTo("first");
  CopyStoreTo("second");
  std::set<uint64_t> ids = {client_->Put("/f", 1)};
  for (const char* store : {"first", "second"}) {
    StartOn(store);
    position_ = HistoryPosition();
    Rejoin({});
    EXPECT_TRUE(ids.insert(client_->Put("/f", 1)).second);
  }
}

// No heartbeat has told the datanode of the commits after the copy, so it looks like a crash.
TEST_P(HistoryRestoreTest, BlocksThatMayHaveBeenCommittedAfterTheCopyAreKeptAsOrphans) {
  const Lease lease = client_->Open("/slow", WRITE_MODE_REPLACE).value();
  const uint64_t before = client_->Allocate(lease, 0, 1).value().block_id();
  ASSERT_THAT(client_->Mkdir("/a-commit-in-between"), Succeeds());
  CopyStoreTo("copy");
  ASSERT_THAT(client_->Commit(lease, {1}, 1), Succeeds());
  const uint64_t after = client_->Put("/quick", 1);

  for (int restart = 0; restart < 3; ++restart) {
    StartOn("copy");
    EXPECT_THAT(Rejoin({before, after}).to_free(), IsEmpty());
  }
  const Datanode seen = client_->GetUsage().datanodes(0);
  EXPECT_TRUE(seen.live());
  EXPECT_EQ(seen.discardable().blocks(), 2);
  EXPECT_EQ(seen.used(), 2 * Footprint(1));
}

TEST_P(HistoryRestoreTest, DatanodeWithOrphansDeletesOnlyBlocksOfThisRunUntilADiscard) {
  const uint64_t shared = client_->Put("/shared", 1);
  CopyStoreTo("copy");
  const uint64_t late = client_->Put("/late", 1);
  StartOn("copy");
  ASSERT_THAT(client_->Remove("/shared"), Succeeds());
  EXPECT_THAT(Rejoin({shared, late}).to_free(), IsEmpty());

  const uint64_t fresh = client_->Put("/fresh", 1);
  ASSERT_THAT(client_->Remove("/fresh"), Succeeds());
  EXPECT_THAT(datanode_->AwaitBlocksToFree(), ElementsAre(fresh));
  const Usage shown = client_->GetUsage();
  EXPECT_EQ(shown.datanodes(0).discardable().blocks(), 2);
  EXPECT_THAT(client_->Open("/large", WRITE_MODE_REPLACE, 1 << 20),
              Fails(kUnavailable, "darpc-fs discard"));

  ASSERT_THAT(Discard(shown), Succeeds());
  const HeartbeatReply reply = datanode_->Heartbeat({fresh}).Get().value();
  EXPECT_THAT(reply.to_free(), ElementsAre(late, shared));
  EXPECT_EQ(reply.position().run(), shown.run());
}

TEST_P(HistoryRestoreTest, DatanodeWithOrphansReturnsToTheOriginalByItself) {
  CopyStoreTo("copy");
  const uint64_t late = client_->Put("/late", 1);
  StartOn("copy");
  ASSERT_THAT(client_->Mkdir("/under-the-copy"), Succeeds());
  EXPECT_EQ(Rejoin({late}).discardable().blocks(), 1);
  StartOn("original");
  EXPECT_EQ(Rejoin({late}).divergence(), DIVERGENCE_NONE);
}

TEST_P(HistoryRestoreTest, MerelyStartingOnACopyLeavesTheDatanodeWithTheOriginal) {
  const uint64_t block = client_->Put("/f", 1);
  CopyStoreTo("copy");
  for (const char* store : {"copy", "copy", "original"}) {
    StartOn(store);
    EXPECT_EQ(Rejoin({block}).divergence(), DIVERGENCE_NONE) << store;
  }
}

// A heartbeat that nothing wakes takes a second, so these would take twice the time allowed.
TEST_P(HistoryRestoreTest, DatanodeHearsAtOnceOfACommitOfItsBlocks) {
  const absl::Time deadline = absl::Now() + absl::Seconds(10);
  for (int i = 0; i < 20; ++i) {
    const bool is_pending = i % 2 == 0;
    darpc::Future<HeartbeatReply> heartbeat;
    if (is_pending) heartbeat = datanode_->Heartbeat();
    client_->Put("/" + std::to_string(i), 1);
    if (!is_pending) heartbeat = datanode_->Heartbeat();
    const HistoryPosition heard = heartbeat.Get().value().position();
    EXPECT_GE(heard.commit(), position_->commit());
    position_ = heard;
  }
  EXPECT_LT(absl::Now(), deadline);

  CopyStoreTo("copy");
  const uint64_t late = client_->Put("/late", 1);
  position_ = datanode_->Heartbeat().Get().value().position();
  StartOn("copy");
  EXPECT_EQ(Rejoin({late}).divergence(), DIVERGENCE_HISTORY);
}

TEST_P(HistoryRestoreTest, NothingIsGarbageBeforeTheFirstReportIsComplete) {
  const uint64_t block = client_->Put("/f", 1);
  ASSERT_THAT(client_->Remove("/f"), Succeeds());
  const darpc::Future<HeartbeatReply> heartbeat = datanode_->Heartbeat({block});
  ASSERT_TRUE(Eventually([&] { return client_->GetUsage().datanodes(0).blocks() == 0; }));
  Leave();
  EXPECT_EQ(Rejoin({block}).discardable().blocks(), 0);
  EXPECT_THAT(datanode_->ReportBlocks({block}).value(), ElementsAre(block));
}

TEST_P(HistoryRestoreTest, CommitThatTheCopyLacksIsNoticedHoweverFarTheCopyGoesOn) {
  const uint64_t block = client_->Put("/f", 1);
  CopyStoreTo("copy");
  ASSERT_THAT(client_->Mkdir("/later"), Succeeds());
  Leave();
  Rejoin({block});

  for (int restart = 0; restart < 5; ++restart) {
    StartOn("copy");
    ASSERT_THAT(client_->Create("/more", /*touch=*/true), Succeeds());
    if (restart == 2) {
      EXPECT_THAT(client_->Remove("/f"), Succeeds());
    }
    const HeartbeatReply reply = Rejoin({block});
    EXPECT_EQ(reply.divergence(), DIVERGENCE_HISTORY);
    EXPECT_THAT(reply.to_free(), IsEmpty());
  }
  EXPECT_THAT(client_->Open("/g", WRITE_MODE_REPLACE, 1), Fails(kUnavailable, "has diverged"));

  StartOn("original");
  EXPECT_EQ(Rejoin({block}).divergence(), DIVERGENCE_NONE);
}

TEST_P(HistoryRestoreTest, BlockOfAnUnknownRunProtectsADatanodeThatKeepsNoPosition) {
  position_.reset();
  const uint64_t shared = client_->Put("/shared", 1);
  CopyStoreTo("copy");
  StartOn("original");
  Rejoin({shared});
  const uint64_t later = client_->Put("/later", 1);

  StartOn("copy");
  ASSERT_THAT(client_->Remove("/shared"), Succeeds());
  EXPECT_THAT(Rejoin({shared, later}).to_free(), IsEmpty());
  EXPECT_FALSE(client_->GetUsage().datanodes(0).live());
}

TEST_P(HistoryRestoreTest, RemovalOutlastsACrashAndTheAbsenceOfItsDatanodeAndIsThenForgotten) {
  const uint64_t block = client_->Put("/f", 1);
  Leave();
  ASSERT_THAT(client_->Remove("/f"), Succeeds());
  CopyStoreTo("crashed");
  StartOn("crashed");
  StartOn("crashed");
  const HeartbeatReply reply = Rejoin({block});
  EXPECT_THAT(reply.to_free(), ElementsAre(block));
  EXPECT_THAT(reply.causes(), ElementsAre(FREE_CAUSE_REMOVED));

  const darpc::Future<HeartbeatReply> heartbeat = datanode_->Heartbeat({block});
  ASSERT_TRUE(Eventually([&] { return client_->GetUsage().datanodes(0).blocks() == 0; }));
  StartOn("crashed");
  EXPECT_THAT(Rejoin({}).to_free(), IsEmpty());
}

TEST_P(HistoryRestoreTest, TombstonesOfAMemoryDatanodeThatStaysAwayAreDropped) {
  Leave();
  storage_class_ = STORAGE_CLASS_MEMORY;
  Rejoin({});
  const Lease lease = client_->Open("/f", WRITE_MODE_REPLACE, 0, storage_class_).value();
  const uint64_t block = client_->Allocate(lease, 0, 1).value().block_id();
  StartOn("original");
  AdvanceClock(1h);
  FakeDatanode(address(), 2).Join();
  StartOn("original");
  const HeartbeatReply reply = Rejoin({block});
  EXPECT_THAT(reply.to_free(), IsEmpty());
  EXPECT_EQ(reply.discardable().blocks(), 1);
}

TEST_P(HistoryRestoreTest, DiscardDeletesOnlyWhatWasShown) {
  const uint64_t kept = client_->Put("/kept", 1);
  CopyStoreTo("copy");
  const uint64_t first = client_->Put("/first", 1);
  const uint64_t second = client_->Put("/second", 1);
  StartOn("copy");
  Rejoin({kept, first});
  const Usage in_the_last_run = client_->GetUsage();

  StartOn("copy");
  EXPECT_THAT(Discard(in_the_last_run), Fails(kFailedPrecondition, "is not connected"));
  Rejoin({kept, first});
  EXPECT_THAT(Discard(in_the_last_run), Fails(kAborted, "has changed"));
  const Usage too_little = client_->GetUsage();
  ASSERT_THAT(datanode_->ReportBlocks({second}), Succeeds());
  EXPECT_THAT(Discard(too_little), Fails(kAborted, "has changed"));
  EXPECT_THAT(Discard(client_->GetUsage()), Succeeds());
  EXPECT_THAT(datanode_->AwaitBlocksToFree(), ElementsAre(first, second));
}

TEST(HistoryTest, ForgetsOnlyItsOldestRunWhenItIsFull) {
  History history;
  std::vector<Position> ends;
  for (uint64_t commit = 1; commit <= History::kMaxRuns; ++commit) {
    ASSERT_EQ(history.BeginRun(commit), std::nullopt);
    history.Advance(commit);
    ends.push_back(history.position());
  }
  EXPECT_EQ(history.BeginRun(History::kMaxRuns + 1), 1);
  EXPECT_FALSE(history.Contains(ends[0]));
  EXPECT_TRUE(history.Contains(ends[1]));
  EXPECT_FALSE(history.Contains({ends[1].run, ends[1].commit + 1}));
}

}  // namespace
}  // namespace namenode
