// Who gets in, and how datanodes are chosen and kept in step.

#include "tests/namenode/server/rig.h"

namespace namenode {
namespace {

using enum absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::MatchesRegex;
using namespace std::chrono_literals;

class Registry : public Rig {
 protected:
  std::string NewPath() { return "/" + std::to_string(++files_); }

  // The datanodes of a new file's first blocks.
  std::vector<uint64_t> Placed(const Caller& caller, int blocks,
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
  const PretendDatanode datanodes[] = {
      {address(), 1},
      {address(), 2},
      {address(), 3, 2 * Footprint(1), STORAGE_CLASS_MEMORY, "near"},
      {address(), 4, 1 << 20, STORAGE_CLASS_DISK}};
  for (const PretendDatanode& datanode : datanodes) datanode.Join();
  const Caller near(address(), "near");
  EXPECT_THAT(Placed(near, 2, STORAGE_CLASS_DISK), ElementsAre(4, 4));
  EXPECT_THAT(Placed(near, 5, STORAGE_CLASS_MEMORY), ElementsAre(3, 3, 1, 2, 1));
  EXPECT_THAT(Placed(*caller_, 4), ElementsAre(4, 4, 4, 4));
}

TEST_F(Registry, AvoidedDatanodeLosesTheBlockToAnother) {
  Start();
  const PretendDatanode datanodes[] = {{address(), 1}, {address(), 2}};
  for (const PretendDatanode& datanode : datanodes) datanode.Join();
  const Lease lease = caller_->Open("/f", WRITE_MODE_REPLACE).value();
  const uint64_t first = caller_->Allocate(lease, 0, 1).value().block_id();
  const AllocateBlockReply second = caller_->Allocate(lease, 0, 1, /*avoid=*/1).value();
  EXPECT_EQ(second.datanode().id(), 2);
  EXPECT_NE(second.block_id(), first);
  EXPECT_THAT(datanodes[0].ToFree(), ElementsAre(first));
}

TEST_F(Registry, DatanodeGetsBlocksFromItsFirstHeartbeatUntilItFallsSilentOrGoes) {
  Start();
  const auto takes_blocks = [&] { return caller_->Open(NewPath(), WRITE_MODE_REPLACE, 1); };
  const PretendDatanode datanode(address(), 1);
  ASSERT_THAT(datanode.Register(), Succeeds());
  EXPECT_THAT(takes_blocks(), Fails(kUnavailable, "no datanode is in service"));
  ASSERT_THAT(datanode.Beat().Get(), Succeeds());
  EXPECT_THAT(takes_blocks(), Succeeds());
  Pass(10s);
  EXPECT_THAT(takes_blocks(), Fails(kResourceExhausted, "no datanode is in service"));
  const darpc::Future<HeartbeatReply> beat = datanode.Beat();
  EXPECT_TRUE(Eventually([&] { return takes_blocks().ok(); }));
  datanode.HangUp();
  EXPECT_TRUE(Eventually([&] { return !takes_blocks().ok(); }));
}

TEST_F(Registry, OnlyBlocksThatThisRunHasIssuedAndLetGoAreGarbage) {
  Start();
  const PretendDatanode datanode(address(), 1);
  datanode.Join();
  const uint64_t kept = caller_->Put("/kept", 1);
  const uint64_t removed = caller_->Put("/removed", 1);
  const Lease lease = caller_->Open("/open", WRITE_MODE_REPLACE).value();
  const uint64_t open = caller_->Allocate(lease, 0, 1).value().block_id();
  ASSERT_THAT(caller_->Remove("/removed"), Succeeds());
  const darpc::Future<HeartbeatReply> beat = datanode.Beat(datanode.ToFree());
  ASSERT_TRUE(Eventually([&] { return caller_->GetUsage().datanodes(0).blocks() == 2; }));
  EXPECT_THAT(datanode.Garbage({kept, removed, open, open + 1, 999}).value(), ElementsAre(removed));
}

TEST_F(Registry, NothingIsGarbageToANameNodeThatHasNotShownItsNamespace) {
  Start();
  const uint64_t before = caller_->GetUsage().namespace_id();
  Start();
  const PretendDatanode datanode(address(), 1);
  EXPECT_THAT(datanode.Register(before), Fails(kFailedPrecondition, "blocks of namespace"));
  EXPECT_THAT(datanode.Garbage({5}), Fails(kFailedPrecondition, "has registered"));
  EXPECT_THAT(datanode.Beat().Get(), Fails(kFailedPrecondition, "has registered"));
}

TEST_F(Registry, SecondDatanodeWithTheSameIdWaitsForTheFirstToFallSilent) {
  Start();
  const PretendDatanode first(address(), 1);
  const PretendDatanode copy(address(), 1);
  first.Join();
  EXPECT_THAT(copy.Register(), Fails(kAlreadyExists, "has the same id"));
  Pass(10s);
  EXPECT_THAT(copy.Register(), Succeeds());
  EXPECT_THAT(first.Beat().Get(), Fails(kFailedPrecondition, "has registered"));
  EXPECT_THAT(PretendDatanode(address(), 0).Register(), Fails(kInvalidArgument, "needs an id"));
}

TEST_F(Registry, ClientsPastTheLimitAreTurnedAwayButNotDatanodes) {
  options_.admission.max_clients = 1;
  Start();
  EXPECT_THAT(darpc::Channel::Connect(address()), Fails(kResourceExhausted, "--max-clients"));
  PretendDatanode(address(), 1).Join();
  EXPECT_EQ(caller_->GetUsage().clients(), 1);
  caller_.reset();
  EXPECT_TRUE(Eventually([&] { return darpc::Channel::Connect(address()).ok(); }));
}

TEST(Door, LetsInOnlyTheAllowedSubnetsAndLogsThem) {
  darpc::test::Record<std::string> log;
  const auto connect = [&](const std::string& subnet) {
    const auto namenode =
        NameNode::Open({.admission = {.allow = {Subnet::Parse(subnet).value()}},
                        .log = [&](auto, std::string_view line) { log.Add(std::string(line)); }})
            .value();
    const darpc::Server server =
        darpc::Server::Start("tcp://127.0.0.1:0", {}, {.hooks = namenode->hooks()}).value();
    return darpc::Channel::Connect(server.address()).status();
  };
  EXPECT_THAT(connect("192.0.2.0/24"), Fails(kPermissionDenied, "127.0.0.1 is outside"));
  EXPECT_THAT(connect("127.0.0.0/8"), Succeeds());
  const std::string connection = R"(connection 1 from 127\.0\.0\.1:[0-9]+ over tcp )";
  EXPECT_THAT(log.items(), ElementsAre(MatchesRegex(connection + "opened on core 0"),
                                       MatchesRegex(connection + "closed: .+")));
}

TEST(SubnetTest, HoldsExactlyItsPrefix) {
  const auto holds = [](const char* subnet, const char* host) {
    return Subnet::Parse(subnet).value().Contains(host);
  };
  EXPECT_TRUE(holds("192.0.2.64/26", "192.0.2.127"));
  EXPECT_FALSE(holds("192.0.2.64/26", "192.0.2.128"));
  EXPECT_TRUE(holds("192.0.2.1", "::ffff:192.0.2.1"));
  EXPECT_FALSE(holds("192.0.2.1", "192.0.2.0"));
  EXPECT_FALSE(holds("0.0.0.0/0", "2001:db8::1"));
  EXPECT_TRUE(holds("fe80::/10", "fe80::1%eth0"));
  for (const char* text : {"", "1", "192.0.2", "192.0.2.0/33", "192.0.2.0/", "::/129", "host/8"}) {
    EXPECT_THAT(Subnet::Parse(text), Fails(kInvalidArgument, "is not a subnet")) << text;
  }
}

}  // namespace
}  // namespace namenode
