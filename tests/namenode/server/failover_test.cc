// Tests NameNodes that share a PostgreSQL database.

#include "absl/strings/match.h"
#include "services/namenode/server/restore.h"
#include "tests/namenode/postgres.h"
#include "tests/namenode/proxy.h"
#include "tests/namenode/server/fixture.h"

namespace namenode {
namespace {

using enum absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using namespace std::chrono_literals;

// A NameNode with its server.
class Member {
 public:
  explicit Member(NameNodeOptions options)
      : namenode_(NameNode::Open(std::move(options)).value()) {}

  const std::string& address() const { return server_.address(); }
  bool leads() const { return namenode_->usage().has_value(); }

  // A connection without a greeting is accepted in either role.
  NameNodeRpc::Stub PlainStub() const {
    return NameNodeRpc::Stub(darpc::Channel::Connect(address()).value());
  }

 private:
  const std::unique_ptr<NameNode> namenode_;
  const darpc::Server server_ =
      darpc::Server::Start("shm://127.0.0.1:0", namenode_->services(),
                           {.hooks = namenode_->hooks(), .shutdown_grace = absl::ZeroDuration()})
          .value();
};

class FailoverTest : public testing::Test {
 protected:
  // Its term ends only when the test ends it, however slow the machine is.
  NameNodeOptions Patient(const std::string& name) const {
    return {.store_url = postgres_.Url(schema_),
            .name = name,
            .leader_timeout = absl::ToChronoMilliseconds(darpc::test::kWaitLimit)};
  }

  void Execute(const std::string& statement) const {
    postgres_.Execute(
        absl::StrCat("DO $$ BEGIN SET search_path = ", schema_, "; ", statement, "; END $$"));
  }

  TestPostgres& postgres_ = TestPostgres::Shared();
  const std::string schema_ = absl::StrCat("failover_", absl::GetCurrentTimeNanos());
};

TEST_F(FailoverTest, StandbyNamesTheLeaderAndTakesOverAtOnceWhenThatStops) {
  std::optional<Member> first(std::in_place, Patient("the first"));
  const Member second(Patient("the second"));
  ASSERT_THAT(BlockingClient(first->address()).Mkdir("/kept"), Succeeds());
  EXPECT_THAT(darpc::Channel::Connect(second.address(), {.greeting = "\n\1h"}),
              Fails(kUnavailable, "the leader is the first"));
  EXPECT_THAT(second.PlainStub().Stat({}).Get(), Fails(kUnavailable, "stands by"));

  first.reset();
  ASSERT_TRUE(Eventually([&] { return second.leads(); }));
  EXPECT_THAT(BlockingClient(second.address()).Names("/"), ElementsAre("kept"));
}

// The leader's clock says that its term goes on, so only the database can stop it.
TEST_F(FailoverTest, CommitAfterAnotherHasTakenOverIsRefusedAndNotApplied) {
  const Member deposed(Patient("the deposed"));
  const BlockingClient client(deposed.address());
  ASSERT_THAT(client.Mkdir("/before"), Succeeds());
  Execute("UPDATE darpc_leader SET holder = 7");
  EXPECT_THAT(client.Mkdir("/after"), Fails(kUnavailable, ""));
  ASSERT_TRUE(Eventually([&] { return !deposed.leads(); }));

  Execute("UPDATE darpc_leader SET holder = 0");
  ASSERT_TRUE(Eventually([&] { return deposed.leads(); }));
  EXPECT_THAT(BlockingClient(deposed.address()).Names("/"), ElementsAre("before"));
}

TEST_F(FailoverTest, LeaderThatIsCutOffServesNothingOnceAnotherHasTakenOver) {
  Proxy proxy(postgres_.port());
  NameNodeOptions hasty = Patient("the first");
  hasty.store_url = postgres_.Url(schema_, proxy.port());
  hasty.leader_timeout = 3s;
  const Member first(hasty);
  StatRequest root;
  root.set_path("/");
  ASSERT_TRUE(Eventually([&] { return first.PlainStub().Stat(root).Get().ok(); }));
  const NameNodeRpc::Stub old = first.PlainStub();

  proxy.SetCut(true);
  const Member second(Patient("the second"));
  ASSERT_TRUE(Eventually([&] { return second.leads(); }));
  EXPECT_THAT(old.Stat(root).Get(), Fails(kUnavailable, ""));
  EXPECT_THAT(first.PlainStub().GetUsage({}).Get(), Fails(kUnavailable, "no longer leads"));

  proxy.SetCut(false);
  EXPECT_TRUE(Eventually([&] {
    return absl::StrContains(first.PlainStub().Ping({}).Get().status().message(), "is the second");
  }));
}

TEST_F(FailoverTest, StuckCommitEndsTheTermThoughRenewalsGoOn) {
  NameNodeOptions hasty = Patient("the only");
  hasty.leader_timeout = 3s;
  const Member member(hasty);
  postgres::Connection blocker =
      postgres::Connection::Open(postgres::Url::Parse(hasty.store_url).value()).value();
  for (const char* statement : {"BEGIN", "LOCK darpc_records IN SHARE MODE"})
    ASSERT_THAT(blocker.Execute(statement, {}, [] { return true; }).status(), Succeeds());
  MkdirRequest request;
  request.set_path("/stuck");
  EXPECT_THAT(member.PlainStub().Mkdir(request, {.timeout = darpc::test::kWaitLimit}).Get(),
              Fails(kUnavailable, ""));
}

TEST_F(FailoverTest, RunningNameNodeStartsNoNewNamespaceInADatabaseThatHasLostItsTables) {
  const Member member(Patient("the only"));
  Execute("DROP TABLE darpc_records, darpc_leader");
  EXPECT_TRUE(Eventually([&] {
    return absl::StrContains(member.PlainStub().Ping({}).Get().status().message(),
                             "has no namespace");
  }));
  const TempDir target;
  EXPECT_THAT(Restore(Patient("").store_url, {.data_dir = target.path()}),
              Fails(kFailedPrecondition, "has no namespace"));
}

class InterruptedWriterTest : public FailoverTest {
 protected:
  InterruptedWriterTest() {
    datanode_.Join();
    kept_ = client_.Put("/kept", 1);
    unfinished_ =
        client_.Allocate(client_.Open("/f", WRITE_MODE_REPLACE).value(), 0, 1).value().block_id();
  }

  // Returns the first heartbeat's reply, once the NameNode leads in a new run.
  HeartbeatReply Rejoin(const std::vector<uint64_t>& blocks) const {
    EXPECT_TRUE(Eventually([&] {
      const absl::StatusOr<Usage> usage = member_.PlainStub().GetUsage({}).Get();
      return usage.ok() && usage->run() != first_run_;
    }));
    const FakeDatanode again(member_.address(), 1, 1 << 30, STORAGE_CLASS_DISK);
    EXPECT_THAT(again.Register(), Succeeds());
    EXPECT_THAT(again.ReportBlocks(blocks).value(), IsEmpty());
    return again.Heartbeat().Get().value();
  }

  const Member member_{Patient("the only")};
  const BlockingClient client_{member_.address()};
  const FakeDatanode datanode_{member_.address(), 1, 1 << 30, STORAGE_CLASS_DISK};
  const uint64_t first_run_ = client_.GetUsage().run();
  uint64_t kept_ = 0;
  uint64_t unfinished_ = 0;
};

TEST_F(InterruptedWriterTest, ItsBlockIsFreedIfTheDatabaseIsKnownToHaveEveryCommit) {
  postgres_.Execute(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND "
      "usename = 'darpc' AND backend_type = 'client backend'");
  const HeartbeatReply reply = Rejoin({kept_, unfinished_});
  EXPECT_THAT(reply.to_free(), ElementsAre(unfinished_));
  EXPECT_EQ(reply.discardable().blocks(), 0);
}

TEST_F(InterruptedWriterTest, NoBlockIsFreedIfTheDatabaseHasLostCommitsUnderItsLeader) {
  Execute(
      "CREATE TABLE saved_records AS TABLE darpc_records; CREATE TABLE saved_leader AS TABLE "
      "darpc_leader");
  const uint64_t lost = client_.Put("/lost", 1);
  Execute(
      "UPDATE darpc_leader SET commits = (SELECT commits FROM saved_leader);"
      "DELETE FROM darpc_records; INSERT INTO darpc_records TABLE saved_records");
  const HeartbeatReply reply = Rejoin({kept_, unfinished_, lost});
  EXPECT_THAT(reply.to_free(), IsEmpty());
  EXPECT_EQ(reply.discardable().blocks(), 2);
  EXPECT_THAT(BlockingClient(member_.address()).Names("/"), ElementsAre("kept"));
}

TEST_F(FailoverTest, NoErrorShowsAPassword) {
  const std::string server = absl::StrCat("127.0.0.1:", postgres_.port());
  for (const std::string& url : {
           "postgresql://darpc:hunter2@" + server + "/postgres",
           "postgresql://darpc:hunter2@" + server + "/postgres?nonsense=1",
           "postgresql://darpc:x@hunter2@" + server + "/postgres",
           "postgresql://darpc:x/hunter2@" + server + "/postgres",
           "postgresql://darpc:%hunter2@" + server + "/postgres",
           "postgresql://darpc@" + server + "/postgres?password=x&hunter2",
           "postgresql://" + server + "?password=hunter2@x",
           "postgresql://darpc:hunter2@[" + server,
           "postgres:/darpc:hunter2@" + server,
           "mysql://darpc:hunter2@" + server,
       }) {
    const absl::Status opened = NameNode::Open({.store_url = url}).status();
    EXPECT_FALSE(opened.ok()) << url;
    EXPECT_THAT(opened.ToString(), Not(HasSubstr("hunter2"))) << url;
  }
}

}  // namespace
}  // namespace namenode
