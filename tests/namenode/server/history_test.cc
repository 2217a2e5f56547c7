// What a NameNode lets a datanode delete, after a crash and when its store is an older copy.

#include <algorithm>
#include <set>

#include "tests/namenode/server/rig.h"

namespace namenode {
namespace {

namespace fs = std::filesystem;
using enum absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using namespace std::chrono_literals;

class Restored : public Rig {
 protected:
  Restored() {
    StartOn("original");
    Rejoin({});
  }

  void StartOn(const std::string& store) {
    options_.data_dir = scratch_.path() / store;
    Start();
  }

  // The copy is also what a crash would leave.
  void CopyTo(const std::string& store) const {
    fs::copy(options_.data_dir, scratch_.path() / store, fs::copy_options::recursive);
  }

  // As a datanode that has `blocks` and has seen `position_`. None may be called garbage.
  HeartbeatReply Rejoin(const std::vector<uint64_t>& blocks) {
    datanode_.emplace(address(), 1, 1 << 20, storage_class_);
    EXPECT_THAT(datanode_->Register(caller_->GetUsage().namespace_id(), position_), Succeeds());
    EXPECT_THAT(datanode_->Garbage(blocks).value(), IsEmpty());
    HeartbeatReply reply = datanode_->Beat().Get().value();
    if (position_.has_value() && reply.has_position()) position_ = reply.position();
    return reply;
  }

  void Leave() {
    datanode_->HangUp();
    ASSERT_TRUE(Eventually(
        [&] { return std::ranges::none_of(caller_->GetUsage().datanodes(), &Datanode::live); }));
  }

  absl::Status Discard(const Usage& shown) const {
    DiscardRequest request;
    request.set_datanode_id(1);
    request.set_run(shown.run());
    *request.mutable_amount() = shown.datanodes(0).discardable();
    return caller_->stub().Discard(request).Get().status();
  }

  StorageClass storage_class_ = STORAGE_CLASS_DISK;
  std::optional<HistoryPosition> position_ = HistoryPosition();
  std::optional<PretendDatanode> datanode_;
};

TEST_F(Restored, StartsFromTheSameCopyIssueDifferentBlockIds) {
  CopyTo("first");
  CopyTo("second");
  std::set<uint64_t> ids = {caller_->Put("/f", 1)};
  for (const char* store : {"first", "second"}) {
    StartOn(store);
    position_ = HistoryPosition();
    Rejoin({});
    EXPECT_TRUE(ids.insert(caller_->Put("/f", 1)).second);
  }
}

// No heartbeat has told the datanode of the commits after the copy, so it looks like a crash.
TEST_F(Restored, BlocksThatMayHaveBeenCommittedAfterTheCopyAreKeptAsOrphans) {
  const Lease lease = caller_->Open("/slow", WRITE_MODE_REPLACE).value();
  const uint64_t before = caller_->Allocate(lease, 0, 1).value().block_id();
  ASSERT_THAT(caller_->Mkdir("/a-commit-in-between"), Succeeds());
  CopyTo("copy");
  ASSERT_THAT(caller_->Commit(lease, {1}, 1), Succeeds());
  const uint64_t after = caller_->Put("/quick", 1);

  for (int restart = 0; restart < 3; ++restart) {
    StartOn("copy");
    EXPECT_THAT(Rejoin({before, after}).to_free(), IsEmpty());
  }
  const Datanode seen = caller_->GetUsage().datanodes(0);
  EXPECT_TRUE(seen.live());
  EXPECT_EQ(seen.discardable().blocks(), 2);
  EXPECT_EQ(seen.used(), 2 * Footprint(1));
}

TEST_F(Restored, CommitThatTheCopyLacksIsNoticedHoweverFarTheCopyGoesOn) {
  const uint64_t block = caller_->Put("/f", 1);
  CopyTo("copy");
  ASSERT_THAT(caller_->Mkdir("/later"), Succeeds());
  Leave();
  Rejoin({block});

  for (int restart = 0; restart < 5; ++restart) {
    StartOn("copy");
    ASSERT_THAT(caller_->Create("/more", /*touch=*/true), Succeeds());
    if (restart == 2) {
      EXPECT_THAT(caller_->Remove("/f"), Succeeds());
    }
    const HeartbeatReply reply = Rejoin({block});
    EXPECT_EQ(reply.divergence(), DIVERGENCE_HISTORY);
    EXPECT_THAT(reply.to_free(), IsEmpty());
  }
  EXPECT_THAT(caller_->Open("/g", WRITE_MODE_REPLACE, 1), Fails(kUnavailable, "has diverged"));

  StartOn("original");
  EXPECT_EQ(Rejoin({block}).divergence(), DIVERGENCE_NONE);
}

TEST_F(Restored, BlockOfAnUnknownRunProtectsADatanodeThatKeepsNoPosition) {
  position_.reset();
  const uint64_t shared = caller_->Put("/shared", 1);
  CopyTo("copy");
  StartOn("original");
  Rejoin({shared});
  const uint64_t later = caller_->Put("/later", 1);

  StartOn("copy");
  ASSERT_THAT(caller_->Remove("/shared"), Succeeds());
  EXPECT_THAT(Rejoin({shared, later}).to_free(), IsEmpty());
  EXPECT_FALSE(caller_->GetUsage().datanodes(0).live());
}

TEST_F(Restored, RemovalOutlastsACrashAndTheAbsenceOfItsDatanodeAndIsThenForgotten) {
  const uint64_t block = caller_->Put("/f", 1);
  Leave();
  ASSERT_THAT(caller_->Remove("/f"), Succeeds());
  CopyTo("crashed");
  StartOn("crashed");
  StartOn("crashed");
  const HeartbeatReply reply = Rejoin({block});
  EXPECT_THAT(reply.to_free(), ElementsAre(block));
  EXPECT_THAT(reply.causes(), ElementsAre(FREE_CAUSE_REMOVED));

  const darpc::Future<HeartbeatReply> beat = datanode_->Beat({block});
  ASSERT_TRUE(Eventually([&] { return caller_->GetUsage().datanodes(0).blocks() == 0; }));
  StartOn("crashed");
  EXPECT_THAT(Rejoin({}).to_free(), IsEmpty());
}

TEST_F(Restored, TombstonesOfAMemoryDatanodeThatStaysAwayAreDropped) {
  Leave();
  storage_class_ = STORAGE_CLASS_MEMORY;
  Rejoin({});
  const Lease lease = caller_->Open("/f", WRITE_MODE_REPLACE, 0, storage_class_).value();
  const uint64_t block = caller_->Allocate(lease, 0, 1).value().block_id();
  StartOn("original");
  Pass(1h);
  PretendDatanode(address(), 2).Join();
  StartOn("original");
  const HeartbeatReply reply = Rejoin({block});
  EXPECT_THAT(reply.to_free(), IsEmpty());
  EXPECT_EQ(reply.discardable().blocks(), 1);
}

TEST_F(Restored, DiscardDeletesOnlyWhatWasShown) {
  const uint64_t kept = caller_->Put("/kept", 1);
  CopyTo("copy");
  const uint64_t first = caller_->Put("/first", 1);
  const uint64_t second = caller_->Put("/second", 1);
  StartOn("copy");
  Rejoin({kept, first});
  const Usage in_the_last_run = caller_->GetUsage();

  StartOn("copy");
  EXPECT_THAT(Discard(in_the_last_run), Fails(kFailedPrecondition, "is not connected"));
  Rejoin({kept, first});
  EXPECT_THAT(Discard(in_the_last_run), Fails(kAborted, "has changed"));
  const Usage too_little = caller_->GetUsage();
  ASSERT_THAT(datanode_->Garbage({second}), Succeeds());
  EXPECT_THAT(Discard(too_little), Fails(kAborted, "has changed"));
  EXPECT_THAT(Discard(caller_->GetUsage()), Succeeds());
  EXPECT_THAT(datanode_->ToFree(), ElementsAre(first, second));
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
