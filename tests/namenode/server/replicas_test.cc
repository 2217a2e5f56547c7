// Tests where copies go, and what the NameNode asks of datanodes to keep them up.

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "services/namenode/common/messages.h"
#include "tests/namenode/server/fixture.h"

namespace namenode {
namespace {

using enum absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAre;
using namespace std::chrono_literals;

class ReplicasTest : public OnEachStore {
 protected:
  ReplicasTest() {
    options_.repair_after = 8s;
    Start();
    AdvanceClock(3s);
  }

  // The datanode reports `blocks` before its first heartbeat.
  void Join(uint64_t id, const std::string& host, const std::vector<uint64_t>& blocks = {},
            StorageClass storage_class = STORAGE_CLASS_DISK) {
    datanodes_.erase(id);
    FakeDatanode& datanode =
        datanodes_.try_emplace(id, address(), id, 1 << 30, storage_class, host).first->second;
    ASSERT_TRUE(Eventually([&] { return datanode.WithRepairs().Register().ok(); }));
    ASSERT_THAT(datanode.ReportBlocks(blocks), Succeeds());
    ASSERT_THAT(datanode.Heartbeat().Get(), Succeeds());
  }

  void JoinHosts(uint64_t count) {
    for (uint64_t id = 1; id <= count; ++id) Join(id, absl::StrCat("host", id));
  }

  void Leave(uint64_t id) {
    datanodes_.at(id).Disconnect();
    ASSERT_TRUE(Eventually([&] {
      const Usage usage = client_->GetUsage();
      return std::ranges::none_of(usage.datanodes(), [id](const Datanode& datanode) {
        return datanode.id() == id && datanode.live();
      });
    }));
  }

  uint64_t PutWithCopies(const std::string& path, uint32_t replicas = 0) {
    const Lease lease = client_->OpenWithCopies(path, replicas).value();
    const uint64_t block = client_->Allocate(lease, 0, 1).value().block_id();
    EXPECT_THAT(client_->Commit(lease, {1}, 1), Succeeds());
    return block;
  }

  std::vector<uint64_t> Copies(const std::string& path) const {
    std::vector<uint64_t> ids;
    for (const DatanodeId id : CopiesOf(client_->Locate(path).value().blocks(0)))
      ids.push_back(Raw(id));
    return ids;
  }

  std::vector<Repair> AwaitRepairs(uint64_t id) const {
    HeartbeatReply reply;
    EXPECT_TRUE(Eventually([&] {
      reply = datanodes_.at(id).Heartbeat().Get().value();
      EXPECT_THAT(reply.to_free(), IsEmpty());
      return !reply.repairs().empty();
    }));
    return {reply.repairs().begin(), reply.repairs().end()};
  }

  BlockHealth SettledHealth() const {
    BlockHealth health;
    EXPECT_TRUE(
        Eventually([&] { return !(health = client_->GetUsage().block_health()).is_counting(); }));
    return health;
  }

  void SetReplicas(const std::string& path, uint32_t replicas) const {
    SetReplicasRequest request;
    request.set_path(path);
    request.set_replicas(replicas);
    ASSERT_THAT(client_->stub().SetReplicas(request).Get(), Succeeds());
  }

  absl::Status Forget(uint64_t id, bool accept_loss = false) const {
    ForgetRequest request;
    request.set_datanode_id(id);
    request.set_accept_loss(accept_loss);
    return client_->stub().Forget(request).Get().status();
  }

  std::map<uint64_t, FakeDatanode> datanodes_;
};
NAMENODE_ON_DURABLE_STORES(ReplicasTest);

TEST_P(ReplicasTest, DiskFileHasThreeCopiesOnThreeHostsAndKeepsThemOverARestart) {
  for (uint64_t id = 1; id <= 6; ++id) Join(id, id <= 3 ? "crowded" : absl::StrCat("host", id));
  for (int i = 0; i < 12; ++i) {
    PutWithCopies("/f");
    const std::vector<uint64_t> copies = Copies("/f");
    EXPECT_THAT(copies, SizeIs(3));
    EXPECT_LE(std::ranges::count_if(copies, [](uint64_t id) { return id <= 3; }), 1);
  }
  const std::vector<uint64_t> before = Copies("/f");
  Start();
  EXPECT_THAT(Copies("/f"), testing::UnorderedElementsAreArray(before));
}

TEST_P(ReplicasTest, MemoryFileHasOneCopyAndAFileKeepsTheNumberThatItWasGiven) {
  for (uint64_t id = 1; id <= 3; ++id) Join(id, absl::StrCat("host", id), {}, STORAGE_CLASS_MEMORY);
  PutWithCopies("/f");
  EXPECT_THAT(Copies("/f"), SizeIs(1));
  PutWithCopies("/f", 2);
  PutWithCopies("/f");
  EXPECT_THAT(Copies("/f"), SizeIs(2));
  EXPECT_THAT(client_->OpenWithCopies("/g", 17), Fails(kInvalidArgument, "1 to 16"));
}

TEST_P(ReplicasTest, WriteNeedsTwoCopiesWhileTwoHostsAreRegisteredEvenAfterARestart) {
  JoinHosts(2);
  Start();
  AdvanceClock(10s);
  Join(1, "host1");
  const Lease lease = client_->OpenWithCopies("/f").value();
  EXPECT_THAT(client_->Allocate(lease, 0, 1), Fails(kResourceExhausted, "copies on two hosts"));
  PutWithCopies("/one", 1);

  EXPECT_THAT(Forget(1), Fails(kFailedPrecondition, "is running"));
  ASSERT_THAT(Forget(2), Succeeds());
  EXPECT_THAT(client_->Allocate(lease, 0, 1), Succeeds());
}

TEST_P(ReplicasTest, CopiesThatLackHostsAreMadeWhenHostsJoin) {
  JoinHosts(1);
  const uint64_t block = PutWithCopies("/f");
  EXPECT_EQ(SettledHealth().awaiting_hosts(), 1);
  EXPECT_EQ(SettledHealth().short_of_copies(), 0);

  Join(2, "host2");
  const Repair repair = AwaitRepairs(2).at(0);
  EXPECT_EQ(repair.block().id(), block);
  EXPECT_EQ(repair.sources().at(0).id(), 1);
  EXPECT_EQ(client_->Locate("/f").value().blocks(0).bad_copies(), 1);
  ASSERT_THAT(datanodes_.at(2).ReportRepair(repair), Succeeds());
  EXPECT_EQ(client_->Locate("/f").value().blocks(0).bad_copies(), 0);
}

TEST_P(ReplicasTest, OlderWriterStoresOneCopyAndTheRestAreRepairedAtOnce) {
  JoinHosts(2);
  client_->Put("/f", 1);
  const uint64_t other = 3 - Copies("/f").at(0);
  ASSERT_THAT(datanodes_.at(other).ReportRepair(AwaitRepairs(other).at(0)), Succeeds());
  EXPECT_THAT(Copies("/f"), UnorderedElementsAre(1, 2));
}

TEST_P(ReplicasTest, ReaderGetsALiveCopyFirstAndOfThoseItsOwnHosts) {
  JoinHosts(3);
  PutWithCopies("/f");
  for (uint64_t id = 1; id <= 3; ++id) {
    const BlockingClient near(address(), absl::StrCat("host", id));
    EXPECT_EQ(near.Locate("/f").value().blocks(0).datanode_id(), id);
  }
  Leave(2);
  EXPECT_EQ(BlockingClient(address(), "host2").Locate("/f").value().blocks(0).more_datanode_ids(1),
            2);
}

TEST_P(ReplicasTest, RepairWaitsForItsTimeAndThenTakesTheFewestCopiesFirst) {
  JoinHosts(3);
  const uint64_t with_two_left = PutWithCopies("/three");
  Leave(3);
  const uint64_t with_one_left = PutWithCopies("/two", 2);
  Join(3, "host3", {with_two_left});
  Leave(1);
  Join(4, "host4");
  EXPECT_EQ(SettledHealth().short_of_copies(), 2);
  EXPECT_EQ(SettledHealth().repairing(), 0);

  AdvanceClock(8s);
  ASSERT_TRUE(
      Eventually([&] { return Copies("/three").size() == 4 && Copies("/two").size() == 3; }));
  const auto repair_id_of = [&](uint64_t block, const std::string& path,
                                std::map<uint64_t, uint64_t>& ids) {
    if (!ids.contains(block)) {
      for (const Repair& repair : AwaitRepairs(Copies(path).back()))
        ids[repair.block().id()] = repair.id();
    }
    return ids.at(block);
  };
  std::map<uint64_t, uint64_t> ids;
  const uint64_t first = repair_id_of(with_one_left, "/two", ids);
  EXPECT_LT(first, repair_id_of(with_two_left, "/three", ids));
}

TEST_P(ReplicasTest, CopyThatADatanodeDoesNotReportIsRepairedInPlace) {
  JoinHosts(2);
  const uint64_t kept = PutWithCopies("/kept");
  const uint64_t missing = PutWithCopies("/missing");
  Leave(2);
  Join(2, "host2", {kept});
  const std::vector<Repair> repairs = AwaitRepairs(2);
  ASSERT_THAT(repairs, SizeIs(1));
  EXPECT_EQ(repairs[0].block().id(), missing);
  EXPECT_EQ(SettledHealth().short_of_copies(), 1);
}

TEST_P(ReplicasTest, SurplusCopyGoesOnlyOnceTheOtherIsKnownToBeGood) {
  JoinHosts(2);
  const uint64_t block = PutWithCopies("/f");
  PutWithCopies("/ballast", 1);
  const uint64_t fuller = Copies("/ballast").at(0);
  const uint64_t emptier = 3 - fuller;
  SetReplicas("/f", 1);

  // The copy that would have stayed turns out to be bad, so the other one stays.
  ASSERT_THAT(datanodes_.at(emptier).ReportRepair(AwaitRepairs(emptier).at(0), false), Succeeds());
  const Repair check = AwaitRepairs(fuller).at(0);
  EXPECT_THAT(Copies("/f"), SizeIs(2));
  ASSERT_THAT(datanodes_.at(fuller).ReportRepair(check), Succeeds());
  EXPECT_THAT(datanodes_.at(emptier).AwaitBlocksToFree(), ElementsAre(block));
  EXPECT_THAT(Copies("/f"), ElementsAre(fuller));
}

TEST_P(ReplicasTest, CopyThatARollbackHasForgottenIsTakenUpAndNotDeleted) {
  JoinHosts(1);
  const uint64_t block = PutWithCopies("/f");
  CopyStoreTo("copy");
  UseStore("copy");
  Start();
  Join(2, "host2", {block});
  EXPECT_THAT(Copies("/f"), UnorderedElementsAre(1, 2));
  EXPECT_EQ(client_->GetUsage().datanodes(1).discardable().blocks(), 0);
}

TEST_P(ReplicasTest, RollbackDoesNotOfferToDiscardBlocksThatAreGoneAlready) {
  JoinHosts(1);
  PutWithCopies("/deleted");
  const uint64_t undeleted = PutWithCopies("/undeleted");
  for (const char* path : {"/deleted", "/undeleted"})
    ASSERT_THAT(client_->Remove(path), Succeeds());
  CopyStoreTo("copy");
  const uint64_t newer = PutWithCopies("/newer");
  UseStore("copy");
  Start();
  Join(1, "host1", {undeleted, newer});
  EXPECT_EQ(client_->GetUsage().datanodes(0).discardable().blocks(), 2);
}

TEST_P(ReplicasTest, LastCopyIsForgottenOnlyIfItsLossIsAccepted) {
  JoinHosts(1);
  const uint64_t block = PutWithCopies("/f");
  Leave(1);
  EXPECT_EQ(SettledHealth().unavailable(), 1);
  EXPECT_THAT(Forget(1), Fails(kFailedPrecondition, "the last good copy of 1 block"));
  ASSERT_THAT(Forget(1, /*accept_loss=*/true), Succeeds());
  Start();
  EXPECT_THAT(client_->GetUsage().datanodes(), IsEmpty());
  EXPECT_EQ(SettledHealth().lost(), 1);

  Join(1, "host1", {block});
  EXPECT_EQ(SettledHealth().lost(), 0);
}

TEST_P(ReplicasTest, CommitIsRefusedIfOneOfItsDatanodesHasBeenForgotten) {
  JoinHosts(2);
  const Lease lease = client_->OpenWithCopies("/f").value();
  ASSERT_THAT(client_->Allocate(lease, 0, 1), Succeeds());
  Leave(2);
  ASSERT_THAT(Forget(2), Succeeds());
  EXPECT_THAT(client_->Commit(lease, {1}, 1), Fails(kUnavailable, "forgotten"));
}

TEST_P(ReplicasTest, OrphansShowInTheHealthAndAreNamedAsWhatStopsARebalance) {
  darpc::test::Record<std::string> health;
  options_.on_health = [&health](const NameNodeHealth& now) {
    health.Add(now.datanodes.ToString());
  };
  JoinHosts(1);
  std::vector<uint64_t> blocks = {PutWithCopies("/a", 1), PutWithCopies("/b", 1)};
  blocks.push_back(blocks.back() + 1);
  Start();
  Join(1, "host1", blocks);
  Join(2, "host2");
  EXPECT_TRUE(Eventually(
      [&] { return health.items().back().find("1 datanode has orphans") != std::string::npos; }));
  RebalanceReply reply;
  EXPECT_TRUE(
      Eventually([&] { return !(reply = client_->stub().Rebalance({}).Get().value()).busy(); }));
  EXPECT_THAT(reply.obstacle(), testing::HasSubstr("has orphans"));
  Stop();
}

TEST_P(ReplicasTest, ScanFindsEveryBlockThoughFilesMoveBetweenItsPages) {
  JoinHosts(1);
  ASSERT_THAT(client_->Mkdir("/z"), Succeeds());
  const Lease lease = client_->Open("/z/f", WRITE_MODE_REPLACE).value();
  constexpr uint32_t kBlocks = 600;
  for (uint32_t i = 0; i < kBlocks; ++i) ASSERT_THAT(client_->Allocate(lease, i, 1), Succeeds());
  ASSERT_THAT(client_->Commit(lease, std::vector<uint64_t>(kBlocks), kBlocks), Succeeds());

  std::set<uint64_t> offsets;
  ScanBlocksRequest request;
  for (std::string directory = "/z"; request.after() != 0 || offsets.empty(); directory += "z") {
    const ScanBlocksReply page = client_->stub().ScanBlocks(request).Get().value();
    for (const ScanBlocksReply::FileBlock& entry : page.blocks()) {
      EXPECT_EQ(entry.path(), directory + "/f");
      EXPECT_TRUE(offsets.insert(entry.block().offset()).second);
    }
    request.set_after(page.last());
    ASSERT_THAT(client_->Rename(directory, directory + "z"), Succeeds());
  }
  EXPECT_THAT(offsets, SizeIs(kBlocks));
}

class LongFileTest : public NameNodeFixture {};

TEST_F(LongFileTest, FileGrowsPastTheBlocksOfOneCommit) {
  Start();
  const FakeDatanode datanode(address(), 1, uint64_t{1} << 40);
  datanode.Join();
  const Lease lease = client_->Open("/log", WRITE_MODE_CREATE).value();
  constexpr uint32_t kStep = 4096;
  AllocateBlockRequest request;
  request.set_epoch(lease.epoch());
  request.set_length(1);
  const NameNodeRpc::Stub stub = client_->stub();
  for (uint32_t size = kStep; size <= kMaxBlocksPerCommit + kStep; size += kStep) {
    for (; request.index() + 1 < size; request.set_index(request.index() + 1))
      stub.AllocateBlock(request).Detach();
    ASSERT_THAT(stub.AllocateBlock(request).Get(), Succeeds());
    request.set_index(size);
    ASSERT_THAT(client_->Commit(lease, std::vector<uint64_t>(kStep), size, /*close=*/false),
                Succeeds());
  }
  EXPECT_EQ(client_->Locate("/log", kMaxBlocksPerCommit).value().blocks(0).offset(),
            kMaxBlocksPerCommit);
}

}  // namespace
}  // namespace namenode
