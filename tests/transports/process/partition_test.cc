// tcp between two network namespaces, with a wire between them that the test can cut.

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <optional>

#include "tests/support/network_test.h"
#include "tests/transports/process/peer.h"

namespace darpc::test {
namespace {

constexpr char kNear[] = "203.0.113.1";
constexpr char kFar[] = "203.0.113.2";

// A namespace is joined thread by thread, and the library's threads are already running. So each
// test starts this program again in a namespace of its own, the near one, and runs there.
class Partition : public NetworkTest {
 protected:
  // Returns true in the first process, once the test has run in the second.
  bool RanApart() {
    if (std::getenv("DARPC_TEST_APART") != nullptr) {
      LayWire();
      return false;
    }
    const std::string unshare =
        geteuid() == 0 ? "unshare --net " : "unshare --net --map-root-user ";
    if (Shell(unshare + "echo permitted || true") != "permitted\n") {
      [] { GTEST_SKIP() << "this user cannot make a network namespace"; }();
      return true;
    }
    const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
    const std::string output = Shell(
        "env -u GTEST_TOTAL_SHARDS -u GTEST_SHARD_INDEX DARPC_TEST_APART=1 "
        "PATH=\"$PATH:/usr/sbin:/sbin\" " +
        unshare + "/proc/" + std::to_string(getpid()) +
        "/exe --gtest_color=no --gtest_filter=" + test.test_suite_name() + "." + test.name());
    EXPECT_NE(output.find("[  PASSED  ] 1 test"), std::string::npos) << output;
    return true;
  }

  // Runs `code` with this thread, and the processes that it starts, in the far namespace.
  template <typename Code>
  void Afar(Code code) const {
    ASSERT_EQ(setns(far_.get(), CLONE_NEWNET), 0);
    code();
    ASSERT_EQ(setns(near_.get(), CLONE_NEWNET), 0);
  }

  // Frames for an unknown hardware address are dropped, and neither side is told.
  void Cut() const { AimAt("02:00:00:00:00:ff", "02:00:00:00:00:ff"); }
  void Mend() const { AimAt("02:00:00:00:00:01", "02:00:00:00:00:02"); }

  std::optional<PeerProcess> peer_;

 private:
  static internal::Fd ThisNamespace() {
    return internal::Fd(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC));
  }

  void LayWire() {
    near_ = ThisNamespace();
    ASSERT_EQ(unshare(CLONE_NEWNET), 0);
    far_ = ThisNamespace();
    ASSERT_EQ(setns(near_.get(), CLONE_NEWNET), 0);
    Shell(
        "ip link add name near address 02:00:00:00:00:01 type veth "
        "peer name far address 02:00:00:00:00:02 netns /proc/" +
        std::to_string(getpid()) + "/fd/" + std::to_string(far_.get()));
    Shell(std::string("ip link set near up && ip addr add dev near ") + kNear + "/28");
    Afar([] { Shell(std::string("ip link set far up && ip addr add dev far ") + kFar + "/28"); });
    Mend();
  }

  void AimAt(const std::string& near, const std::string& far) const {
    Shell(std::string("ip neigh replace dev near ") + kFar + " lladdr " + far);
    Afar([&] { Shell(std::string("ip neigh replace dev far ") + kNear + " lladdr " + near); });
  }

  internal::Fd near_;
  internal::Fd far_;
};
DARPC_INSTANTIATE(Partition, (std::vector<Network>{{"Tcp", Transport::kTcp, kNear}}));

TEST_P(Partition, ServerReclaimsItsClientWhileTheClientGivesUpItsCall) {
  if (RanApart()) return;
  Record<absl::Status> closes;
  server_options_.hooks.close = [&](Connection&, const absl::Status& why) { closes.Add(why); };
  server_options_.probe_interval = absl::Milliseconds(100);
  service_.DropWhenCancelled();
  Serve();
  Afar([&] { peer_.emplace("hold", server_->address()); });
  ASSERT_TRUE(Eventually([&] { return service_.held() == 1; }));
  Cut();

  const std::string outcome = peer_->ReadLine();
  EXPECT_NE(outcome.find("over tcp is lost: the server answered no ping"), std::string::npos)
      << outcome;
  EXPECT_TRUE(Is(closes.Await(1).at(0), Code::kUnavailable, "a probe of the peer got no answer"));
  EXPECT_EQ(service_.held(), 0);
  StopServer();
}

TEST_P(Partition, BareAddressFindsTcpAndItsChannelRecovers) {
  if (RanApart()) return;
  Afar([&] { peer_.emplace("serve", std::string(kFar) + ":0"); });
  const std::string address = peer_->ReadLine();
  channel_options_.liveness_timeout = absl::Seconds(2);
  const Channel channel = Must(Channel::Connect(address, channel_options_));
  EXPECT_EQ(channel.connection()->transport, Transport::kTcp);
  EXPECT_TRUE(channel.connection()->passed_over.starts_with(
      "shm: no route: 203.0.113.2 is not on this host; rdma: "));
  EXPECT_EQ(Pipeline(channel, 1000, 64), 1000);
  Cut();

  const absl::Status lost = ProbeRpc::Stub(channel).Echo({}).Get().status();
  EXPECT_TRUE(Is(lost, Code::kUnavailable, "answered no ping"));
  EXPECT_TRUE(MayHaveRun(lost));
  const absl::Status unanswered =
      Channel::Connect("tcp://" + address, {.connect_timeout = absl::Milliseconds(50)}).status();
  EXPECT_EQ(ConnectFailureOf(unanswered), ConnectFailure::kTimedOut) << unanswered;

  Mend();
  EXPECT_TRUE(channel.WaitForState(ChannelState::kReady, kWaitLimit));
  EXPECT_TRUE(Echoes(channel));
}

TEST_P(Partition, ServerThatOtherHostsCanReachWarnsOfWhatItPassesOver) {
  if (RanApart()) return;
  Record<LogLevel> levels;
  SetLogSink([&](LogLevel level, std::string_view line) {
    if (line.find("not listening on rdma: ") != std::string_view::npos) levels.Add(level);
  });
  server_ = Must(Server::Start(std::string(kNear) + ":0", {}));
  SetLogSink(nullptr);
  EXPECT_EQ(server_->transports(), (std::vector{Transport::kShm, Transport::kTcp}));
  EXPECT_EQ(levels.items(), std::vector{LogLevel::kWarning});
}

TEST_P(Partition, AddressBeyondTheWireHasNoRouteAndCannotBeServed) {
  if (RanApart()) return;
  const absl::Status status = Channel::Connect("tcp://203.0.113.99:1").status();
  EXPECT_TRUE(Is(status, Code::kUnavailable, "no route to 203.0.113.99"));
  EXPECT_EQ(ConnectFailureOf(status), ConnectFailure::kNoRoute);
  EXPECT_TRUE(Is(Server::Start("tcp://203.0.113.99:0", {}), Code::kFailedPrecondition,
                 "not an address of this host"));
}

}  // namespace
}  // namespace darpc::test
