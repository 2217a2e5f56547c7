// Tests real datanodes that keep, lose, check and exchange the copies of a file.

#include <fstream>

#include "absl/strings/str_cat.h"
#include "services/namenode/common/messages.h"
#include "tests/namenode/client/cluster.h"

namespace namenode::test {

class CopiesTest : public ClusterTest {
 protected:
  CopiesTest() {
    repair_after_ = std::chrono::seconds(5);
    StartNameNode(/*durable=*/true);
  }

  void AddHosts(int count, StorageClass storage_class = STORAGE_CLASS_DISK,
                DataNodeOptions options = {}) {
    for (int i = 0; i < count; ++i) {
      options.host = absl::StrCat("host", hosts_.size());
      hosts_.push_back(&AddDatanode(storage_class, 16 * kMiB, options));
    }
  }

  // Returns the only block file of a datanode, or an empty path.
  std::filesystem::path BlockFile(int host) const {
    for (const auto& entry :
         std::filesystem::recursive_directory_iterator(hosts_[host]->options.data_dir / "blocks")) {
      if (!entry.is_directory() && !entry.path().has_extension()) return entry;
    }
    return {};
  }

  void Damage(int host) const { std::fstream(BlockFile(host)).seekp(5000) << "damage"; }

  bool HasGoodCopies(int count) {
    const LocateReply file = Must(client().Locate("/f").Get());
    const Block& block = file.blocks(0);
    const auto is_good = [&](const Datanode& datanode) {
      return client().VerifyCopy(file.namespace_id(), block, datanode).Get().ok();
    };
    return block.bad_copies() == 0 && usage().block_health().repairing() == 0 &&
           std::ranges::count_if(file.datanodes(), is_good) == count;
  }

  bool HasItsBytes(int host) const {
    std::string bytes(bytes_.size(), '\0');
    std::ifstream(BlockFile(host)).read(bytes.data(), std::ssize(bytes));
    return bytes == bytes_;
  }

  absl::StatusOr<std::string> GetFrom(int host) const {
    const Client near = Must(Client::Connect(
        namenode_address(), {.timeout = kWaitLimit, .host = hosts_[host]->options.host}));
    FileReader reader = Must(near.OpenReader("/f").Get());
    absl::StatusOr<std::string> bytes = ReadRest(reader);

    // The reader's reports go ahead of this call.
    EXPECT_THAT(near.Stat("/").Get(), Succeeds());
    return bytes;
  }

  const std::string bytes_ = RandomBytes(100'000);
  std::vector<TestDatanode*> hosts_;
};
NAMENODE_ON_EVERY_NETWORK(CopiesTest);

TEST_P(CopiesTest, EveryCopyIsStoredAtTheAcknowledgementAndAnyOneServesAnOpenReader) {
  AddHosts(3);
  ASSERT_THAT(Put("/f", bytes_), Succeeds());
  for (int host = 0; host < 3; ++host) EXPECT_TRUE(HasItsBytes(host));
  ASSERT_TRUE(HasBytes(GetFrom(1), bytes_));
  EXPECT_EQ(hosts_[0]->spy.calls("Read") + hosts_[2]->spy.calls("Read"), 0);

  FileReader reader = Reader("/f");
  Stop(*hosts_[0]);
  Stop(*hosts_[1]);
  EXPECT_TRUE(HasBytes(ReadRest(reader), bytes_));
}

TEST_P(CopiesTest, WriteGoesOnWithTwoCopiesButNotWithOne) {
  AddHosts(3);
  Advance(std::chrono::seconds(4));
  hosts_[0]->spy.Fail("Write", absl::InternalError("broken"));
  EXPECT_THAT(Put("/f", bytes_), Succeeds());
  hosts_[1]->spy.Fail("Write", absl::InternalError("broken"));
  EXPECT_THAT(Put("/g", bytes_), Fails(kUnavailable, "broken"));
  EXPECT_THAT(Put("/g", bytes_, {.replicas = 1}), Succeeds());
}

TEST_P(CopiesTest, ReaderGoesPastBadCopiesAndItsReportHasThemReplaced) {
  AddHosts(3);
  ASSERT_THAT(Put("/f", bytes_), Succeeds());
  Damage(0);
  EXPECT_TRUE(HasBytes(GetFrom(0), bytes_));
  EXPECT_TRUE(Eventually([&] { return HasItsBytes(0); }));

  std::filesystem::remove(BlockFile(1));
  EXPECT_TRUE(HasBytes(GetFrom(1), bytes_));
  EXPECT_TRUE(Eventually([&] { return HasItsBytes(1); }));
}

TEST_P(CopiesTest, ScrubFindsRotThatNobodyReads) {
  AddHosts(2, STORAGE_CLASS_DISK, {.scrub_interval = absl::Milliseconds(200)});
  ASSERT_THAT(Put("/f", bytes_), Succeeds());
  Damage(1);
  EXPECT_TRUE(Eventually([&] { return HasItsBytes(1); }));
}

TEST_P(CopiesTest, BadCopyIsNeverSpreadAndALossIsCalledOneOnlyWhenNoCopyCanComeBack) {
  AddHosts(2);
  ASSERT_THAT(Put("/f", bytes_), Succeeds());
  Damage(0);
  Stop(*hosts_[1]);
  AwaitLiveDatanodes(1);
  AddHosts(1);
  ASSERT_TRUE(Eventually([&] { return usage().block_health().unavailable() == 1; }));
  EXPECT_EQ(BlockFile(2), "");
  EXPECT_THAT(Get("/f"), Fails(kUnavailable, "out of reach"));

  Damage(1);
  Start(*hosts_[1], hosts_[1]->port);
  EXPECT_TRUE(Eventually([&] { return absl::IsDataLoss(Get("/f").status()); }));
  EXPECT_TRUE(Eventually([&] { return usage().block_health().lost() == 1; }));
  EXPECT_NE(BlockFile(0), "");
}

TEST_P(CopiesTest, DeadDatanodeIsReplacedAndItsCopyIsSurplusWhenItReturns) {
  AddHosts(3);
  ASSERT_THAT(Put("/f", bytes_), Succeeds());
  AddHosts(1);
  Stop(*hosts_[0]);
  AwaitLiveDatanodes(3);
  Advance(repair_after_);
  EXPECT_TRUE(Eventually([&] { return HasItsBytes(3); }));

  Start(*hosts_[0], hosts_[0]->port);
  EXPECT_TRUE(Eventually([&] { return BytesUsed() == 3 * Footprint(StoredBytes(bytes_.size())); }));
  EXPECT_TRUE(Eventually([&] { return HasGoodCopies(3); }));
}

TEST_P(CopiesTest, DatanodeWhoseDiskIsEmptiedUnderItLeavesServiceAndIsReplaced) {
  AddHosts(2);
  ASSERT_THAT(Put("/f", bytes_, {.replicas = 2}), Succeeds());
  AddHosts(1);
  std::filesystem::remove_all(hosts_[0]->options.data_dir / "blocks");
  ASSERT_TRUE(Eventually([&] { return !hosts_[0]->node->AwaitInService(absl::ZeroDuration()); }));
  Advance(std::chrono::seconds(10));
  EXPECT_TRUE(Eventually([&] { return HasItsBytes(2); }));
  AwaitLiveDatanodes(2);
}

TEST_P(CopiesTest, MemoryDatanodesCopyFromEachOtherAndAnOpenReaderFollowsTheBlock) {
  AddHosts(1, STORAGE_CLASS_MEMORY);
  ASSERT_THAT(Put("/f", bytes_), Succeeds());
  FileReader reader = Reader("/f");
  AddHosts(1, STORAGE_CLASS_MEMORY);
  ASSERT_THAT(client().SetReplicas("/f", 2).Get(), Succeeds());
  ASSERT_TRUE(Eventually([&] { return HasGoodCopies(2); }));
  Stop(*hosts_[0]);
  EXPECT_TRUE(HasBytes(ReadRest(reader), bytes_));
}

// The rate gives a least time, which a slow machine can only exceed.
TEST_P(CopiesTest, RepairKeepsToItsRate) {
  AddHosts(1);
  for (int i = 0; i < 6; ++i) ASSERT_THAT(Put(absl::StrCat("/", i), bytes_), Succeeds());
  const absl::Time start = absl::Now();
  AddHosts(1, STORAGE_CLASS_DISK, {.repair_rate = 5 * bytes_.size()});
  ASSERT_TRUE(
      Eventually([&] { return usage().block_health().bytes_repaired() == 6 * bytes_.size(); }));
  EXPECT_GE(absl::Now() - start, absl::Seconds(1));
}

}  // namespace namenode::test
