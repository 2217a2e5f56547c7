// Tests that count on the guest's two devices, and that change them. They exist only when
// DARPC_TEST_IN_GUEST is set, as it is by tests/guest.sh.

#include <rdma/rdma_cma.h>

#include <array>
#include <cstdlib>
#include <set>
#include <sstream>
#include <thread>

#include "src/base/manager_thread.h"
#include "tests/support/bytes.h"
#include "tests/support/channel_statistics.h"
#include "tests/support/network_test.h"
#include "tests/transports/process/peer.h"
#include "tests/transports/process/resource_snapshot.h"

namespace darpc::test {
namespace {

constexpr char kRxe0[] = "192.0.2.1";
constexpr char kRxe1[] = "198.51.100.1";

class SoftRoce : public NetworkTest {
 protected:
  Channel ConnectOn(const std::string& host) const {
    return Must(Channel::Connect("rdma://" + host + ":" + std::to_string(server_->port()),
                                 channel_options_));
  }

  // Adds the device rxeN on the interface netN, and returns its address.
  static std::string AddDevice(int number) {
    std::string host = "203.0.113." + std::to_string(16 * number + 1);
    Shell("n=" + std::to_string(number) + " host=" + host + R"(; set -e
      ip link add net$n type dummy && ip addr add $host/28 dev net$n && ip link set net$n up
      rdma link add rxe$n type rxe netdev net$n)");
    return host;
  }

  // Adds two devices with a veth pair between them, once, and returns the far device's address. A
  // connection to a local address never leaves its device, so both addresses are made non-local.
  static std::string AddWire() {
    static const std::string once = Shell(R"(set -e
      ip link add near address 02:00:00:00:00:65 type veth peer name far address 02:00:00:00:00:66
      ip rule add pref 100 lookup local && ip rule delete pref 0
      end() {
        echo 1 >/proc/sys/net/ipv4/conf/$1/accept_local
        ip addr add 203.0.113.$2/28 dev $1 && ip link set $1 up
        ip neigh add 203.0.113.$3 lladdr 02:00:00:00:00:$3 dev $1
        ip rule add pref 10 iif lo to 203.0.113.$3 lookup $3
        ip route add 203.0.113.$3 dev $1 src 203.0.113.$2 table $3
      }
      end near 65 66 && end far 66 65
      rdma link add rxe_near type rxe netdev near && rdma link add rxe_far type rxe netdev far)");
    EXPECT_TRUE(Eventually([] { return Shell("rdma link").find("DOWN") == std::string::npos; }));
    return "203.0.113.66";
  }

  // Adds the interfaces port81, port82 and port83 to one switch, each with a device and with the
  // address 203.0.113.N. As in `AddWire`, each is routed as if the others were on other hosts.
  static void AddSwitch() {
    AddWire();
    Shell(R"(set -e
      ip link add switch type dummy && ip link set switch up
      for n in 81 82 83; do
        ip link add port$n link switch address 02:00:00:00:00:$n type macvlan mode bridge
        echo 1 >/proc/sys/net/ipv4/conf/port$n/accept_local
        ip addr add 203.0.113.$n/28 dev port$n && ip link set port$n up
        ip rule add pref 10 iif lo from 203.0.113.$n lookup $n
        ip route add 203.0.113.80/28 dev port$n src 203.0.113.$n table $n
        for m in 81 82 83; do ip neigh add 203.0.113.$m lladdr 02:00:00:00:00:$m dev port$n; done
        rdma link add rxe$n type rxe netdev port$n
      done)");
    EXPECT_TRUE(Eventually(
        [] { return Shell("rdma link | grep rxe8").find("DOWN") == std::string::npos; }));
  }

  static void SetLoss(int percent) {
    for (const std::string end : {"near", "far"}) {
      Shell("tc qdisc replace dev " + end + " root netem loss " + std::to_string(percent) + "%");
    }
  }

  // Sums, over all devices, the counters in `rdma statistic` whose names contain `part`.
  static uint64_t Counted(std::string_view part) {
    std::istringstream words(Shell("rdma statistic show"));
    uint64_t sum = 0;
    int matches = 0;
    for (std::string name, value; words >> name >> value;) {
      if (name.find(part) == std::string::npos) continue;
      sum += std::stoull(value);
      ++matches;
    }
    EXPECT_GT(matches, 0) << part;
    return sum;
  }
};

std::vector<Network> Guest() {
  if (std::getenv("DARPC_TEST_IN_GUEST") == nullptr) return {};
  return {{"Verbs", Transport::kRdma, "0.0.0.0"}};
}
DARPC_INSTANTIATE(SoftRoce, Guest());
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(SoftRoce);

TEST_P(SoftRoce, HundredThousandCallsOnBothDevicesMeetNoUnreadyReceiver) {
  const uint64_t not_ready = Counted("rnr");
  const uint64_t sends = Counted("rdma_sends");
  server_options_.threads = 2;
  Serve();
  std::vector<std::jthread> clients;
  for (const char* host : {kRxe0, kRxe1, kRxe0, kRxe1}) {
    clients.emplace_back([channel = ConnectOn(host), first = clients.size() * 25'000] {
      EXPECT_EQ(Pipeline(channel, 25'000, 64, first), 25'000);
    });
  }
  clients.clear();
  EXPECT_EQ(service_.runs(), 100'000);
  EXPECT_EQ(Counted("rnr"), not_ready);
  EXPECT_GT(Counted("rdma_sends"), sends + 2 * 100'000 / 64);
}

TEST_P(SoftRoce, EightMebibytesOfLockedMemoryServeSixteenConnectionsAndAGibibyte) {
  const PeerProcess server("serve-large", std::string("rdma://") + kRxe0 + ":0");
  const PeerProcess client("send-large", server.ReadLine());
  EXPECT_EQ(client.ReadLine(), "OK");
}

TEST_P(SoftRoce, ThousandIdleConnectionsPinUnderSixteenMebibytesAgainAfterOneWasBusy) {
  const PeerProcess server("serve", std::string("rdma://") + kRxe0 + ":0");
  const std::string address = server.ReadLine();
  const auto pinned_kib = [&] {
    return std::stoi(
        Shell("awk '/VmPin/ {print $2}' /proc/" + std::to_string(server.pid()) + "/status"));
  };
  std::vector<Channel> channels;
  while (channels.size() < 1000) {
    channels.push_back(Must(Channel::Connect(address, channel_options_)));
    ASSERT_TRUE(Echoes(channels.back()));
  }
  EXPECT_TRUE(Eventually([&] { return pinned_kib() < 16 << 10; })) << pinned_kib();
  EXPECT_TRUE(Eventually([&] {
    EXPECT_TRUE(IsOk(ProbeRpc::Stub(channels[500]).Echo(Numbered(0, Pattern(1 << 20))).Get()));
    return pinned_kib() >= 16 << 10;
  }));
  EXPECT_TRUE(Eventually([&] { return pinned_kib() < 16 << 10; })) << pinned_kib();
}

TEST_P(SoftRoce, RegionOfAStoppedServerIsReadAndWrittenThroughAWindow) {
  const PeerProcess server("serve", std::string("rdma://") + kRxe0 + ":0");
  const Channel channel = Must(Channel::Connect(server.ReadLine(), channel_options_));
  const Note handle = Must(ProbeRpc::Stub(channel).Script(Numbered(600'000)).Get());
  const Region region = Must(Region::Open(channel, handle.data()));
  ASSERT_TRUE(IsOk(region.Read(0, Blank(1)).Get()));
  server.Pause();
  for (const Memory memory : kMemories) {
    const std::string data = Pattern(region.size(), static_cast<unsigned>(memory));
    const Buffer back = Blank(data.size(), memory);
    EXPECT_TRUE(IsOk(region.Write(0, Holding(data, memory), kWaitLimit).Get()));
    EXPECT_TRUE(IsOk(region.Read(0, back, kWaitLimit).Get()));
    EXPECT_TRUE(back.text() == data);
  }
  // A registration for the grant alone would be listed with its 600,000 bytes.
  EXPECT_EQ(Shell("rdma resource show mr pid " + std::to_string(server.pid())).find("mrlen 600000"),
            std::string::npos);
}

TEST_P(SoftRoce, ReadOnlyMappingIsSentWithoutACopy) {
  const LogCapture log;
  Serve();
  const Channel channel = ConnectOn(kRxe0);
  const std::string data = Pattern(600'000);
  const Attachment attachment = {ReadOnlyMapping(data)};
  Future<Note> call = ProbeRpc::Stub(channel).Hold({}, {.attachments = {&attachment, 1}});
  HeldCall held = service_.TakeHeld();
  const Buffer local = Blank(data.size());
  EXPECT_TRUE(IsOk(held.context->attachments()[0].Read(0, local).Get()));
  held.Answer();
  EXPECT_TRUE(IsOk(call.Get()));
  EXPECT_TRUE(local.text() == data);
  EXPECT_FALSE(log.Has("the CPU copies"));
}

TEST_P(SoftRoce, ReservedHugePagesAreTakenOnlyOnRequest) {
  const auto free_pages = [] {
    return std::stoi(Shell("awk '/HugePages_Free/ {print $2}' /proc/meminfo"));
  };
  // The size exceeds what the pool keeps, so each buffer is mapped anew.
  constexpr size_t kSize = 40 << 20;
  Shell("echo 20 >/proc/sys/vm/nr_hugepages");
  ASSERT_EQ(free_pages(), 20);
  for (const bool asked : {false, true}) {
    UseReservedHugePages(asked);
    const Buffer buffer = Blank(kSize);
    EXPECT_EQ(free_pages(), asked ? 0 : 20);
  }
  UseReservedHugePages(false);
  Shell("echo 0 >/proc/sys/vm/nr_hugepages");
}

TEST_P(SoftRoce, HooksSeeTheQueuePairThatTheKernelLists) {
  Record<uint32_t> numbers;
  server_options_.hooks.open = [&](Connection& c) { numbers.Add(*c.queue_pair_number()); };
  Serve();
  const Channel channel = ConnectOn(kRxe1);
  const std::string listed = Shell("rdma resource show qp link rxe1/1");
  EXPECT_NE(listed.find(" lqpn " + std::to_string(numbers.items().at(0)) + " "), std::string::npos)
      << listed;
  StopServer();
}

TEST_P(SoftRoce, BareAddressListensOnEveryTransportAndPassesOverShmWithAReason) {
  server_ = Must(Server::Start(std::string(kRxe0) + ":0", {&service_}));
  EXPECT_EQ(server_->transports(),
            (std::vector{Transport::kShm, Transport::kRdma, Transport::kTcp}));
  EXPECT_EQ(Must(Connect()).connection()->transport, Transport::kShm);
  EXPECT_TRUE(Echoes(ConnectOn(kRxe0)));

  Serve();
  const Channel bare =
      Must(Channel::Connect(std::string(kRxe0) + ":" + std::to_string(server_->port())));
  EXPECT_EQ(bare.connection()->transport, Transport::kRdma);
  EXPECT_EQ(bare.connection()->passed_over, "shm: nobody is listening");
}

TEST_P(SoftRoce, BareAddressTakesRdmaBeforeTcpAndTcpWhereRdmaIsNotServed) {
  const std::string any_port = std::string(kRxe0) + ":0";
  channel_options_.transports = {Transport::kRdma, Transport::kTcp};
  server_ = Must(Server::Start(any_port, {&service_}, server_options_));
  EXPECT_EQ(Must(Connect()).connection()->transport, Transport::kRdma);

  server_options_.transports = {Transport::kShm, Transport::kTcp};
  server_ = Must(Server::Start(any_port, {&service_}, server_options_));
  const Channel channel = Must(Connect());
  EXPECT_EQ(channel.connection()->transport, Transport::kTcp);
  EXPECT_EQ(channel.connection()->passed_over, "rdma: nobody is listening");
  EXPECT_TRUE(Echoes(channel));
}

TEST_P(SoftRoce, BareAddressReachesTcpOnAHostThatDoesNotAnswerRdma) {
  const std::string far = AddWire();
  Shell("rdma link delete rxe_far");
  server_ = Must(Server::Start(far + ":0", {&service_}, server_options_));
  channel_options_.transports = {Transport::kRdma, Transport::kTcp};
  channel_options_.connect_timeout = absl::Seconds(10);
  const absl::StatusOr<Channel> channel = Connect();
  Shell("rdma link add rxe_far type rxe netdev far");

  ASSERT_TRUE(IsOk(channel));
  EXPECT_EQ(channel->connection()->transport, Transport::kTcp);
  EXPECT_EQ(channel->connection()->passed_over, "rdma: no answer in time");
  EXPECT_TRUE(Echoes(*channel));
}

TEST_P(SoftRoce, NoDeviceAndNoRouteAreToldApart) {
  Shell(
      "ip link add plain type dummy && ip addr add 203.0.113.1/28 dev plain && "
      "ip link set plain up");
  const absl::Status no_device = Channel::Connect("rdma://203.0.113.1:1").status();
  EXPECT_EQ(ConnectFailureOf(no_device), ConnectFailure::kNoDevice) << no_device;
  EXPECT_TRUE(Is(Server::Start("rdma://203.0.113.1:0", {}), Code::kFailedPrecondition, "no RDMA"));
  Shell("ip link delete plain");
  const absl::Status no_route = Channel::Connect("rdma://203.0.113.1:1").status();
  EXPECT_EQ(ConnectFailureOf(no_route), ConnectFailure::kNoRoute) << no_route;
}

TEST_P(SoftRoce, DeletedLinkEndsItsConnectionsWhileTheOtherDeviceServes) {
  // librdmacm opens all devices at a removal. docs/failures.md says why this thread lists none.
  ASSERT_TRUE(IsOk(internal::ManagerThread::Start()));
  internal::ManagerThread::Get().RunAndWait([] { rdma_free_devices(rdma_get_devices(nullptr)); });
  const ResourceSnapshot resources({"", Transport::kRdma, kRxe0});
  service_.DropWhenCancelled();
  Serve();
  const std::string host = AddDevice(2);
  {
    const Channel survivor = ConnectOn(kRxe0);
    const Channel doomed = ConnectOn(host);
    Future<Note> call = ProbeRpc::Stub(doomed).Hold({});
    ASSERT_TRUE(Eventually([&] { return service_.held() == 1; }));
    Shell("rdma link delete rxe2 && ip link delete net2");

    EXPECT_TRUE(Is(call.Get(), Code::kUnavailable));
    EXPECT_TRUE(Eventually([&] { return service_.held() == 0; }));
    EXPECT_TRUE(Echoes(survivor));
    EXPECT_TRUE(Echoes(ConnectOn(kRxe0)));
  }
  StopServer();
  EXPECT_TRUE(resources.IsRestored());
}

TEST_P(SoftRoce, TransfersSpreadOverTwoLocalDevicesAndSurviveTheLossOfOne) {
  AddSwitch();
  service_.DropWhenCancelled();
  server_options_.link.ack_timeout = channel_options_.link.ack_timeout = absl::Milliseconds(250);
  channel_options_.liveness_timeout = absl::Seconds(5);
  channel_options_.local_addresses = {"port81", "203.0.113.82"};
  Serve();
  const Channel channel = ConnectOn("203.0.113.83");
  ASSERT_TRUE(Eventually([&] { return channel.statistics().servers(0).connections() == 2; }));
  const std::string data = Pattern(1 << 20);
  const Attachment attachment = {Holding(data)};

  // Makes two calls at once, and returns the hosts from which the server has read their
  // attachments.
  const auto transfer_twice = [&] {
    std::array<Future<Note>, 2> calls;
    for (Future<Note>& call : calls)
      call = ProbeRpc::Stub(channel).HoldIdempotent({}, {.attachments = {&attachment, 1}});
    std::multiset<std::string> hosts;
    for (size_t i = 0; i < calls.size(); ++i) {
      HeldCall held = service_.TakeHeld();
      const Buffer read = Blank(data.size());
      EXPECT_TRUE(IsOk(held.context->attachments()[0].Read(0, read).Get()));
      EXPECT_TRUE(read.text() == data);
      hosts.insert(held.context->connection().peer().host);
      held.Answer();
    }
    for (Future<Note>& call : calls) EXPECT_TRUE(IsOk(call.Get()));
    return hosts;
  };
  EXPECT_EQ(transfer_twice(), (std::multiset<std::string>{"203.0.113.81", "203.0.113.82"}));
  Shell("tc qdisc replace dev port81 root netem loss 100%");
  EXPECT_EQ(transfer_twice(), (std::multiset<std::string>{"203.0.113.82", "203.0.113.82"}));
  EXPECT_EQ(Total(&ClientStatistics::Method::retries, channel), 1);
}

TEST_P(SoftRoce, LostPacketsLoseNoCallAndRepeatNone) {
  const std::string far = AddWire();
  server_options_.link.ack_timeout = channel_options_.link.ack_timeout = absl::Milliseconds(60);
  server_options_.link.retry_count = channel_options_.link.retry_count = 7;
  Serve();
  const Channel channel = ConnectOn(far);
  const uint64_t resent = Counted("completer_retry_err");
  SetLoss(3);
  EXPECT_EQ(Pipeline(channel, 2000, 64), 2000);
  SetLoss(0);
  EXPECT_EQ(service_.runs(), 2000);
  EXPECT_GT(Counted("completer_retry_err"), resent);
}

TEST_P(SoftRoce, PartitionIsNoticedOnBothSidesAndHeals) {
  const std::string far = AddWire();
  service_.DropWhenCancelled();
  server_options_.probe_interval = absl::Milliseconds(200);
  server_options_.link.ack_timeout = channel_options_.link.ack_timeout = absl::Milliseconds(250);
  channel_options_.liveness_timeout = absl::Seconds(3);
  Serve();
  const Channel channel = ConnectOn(far);
  Future<Note> call = ProbeRpc::Stub(channel).Hold({});
  ASSERT_TRUE(Eventually([&] { return service_.held() == 1; }));
  SetLoss(100);
  EXPECT_TRUE(Is(call.Get(), Code::kUnavailable, " messages sent, "));
  EXPECT_TRUE(Eventually([&] { return service_.held() == 0; }));
  SetLoss(0);
  EXPECT_TRUE(channel.WaitForState(ChannelState::kReady, kWaitLimit));
  EXPECT_TRUE(Echoes(channel));
}

// Soft-RoCE stops answering connects for good after this, so recovery is left to the simulated NIC.
TEST_P(SoftRoce, PortThatStaysDownEndsItsConnectionsWhileTheOtherDeviceServes) {
  service_.DropWhenCancelled();
  server_options_.probe_interval = absl::Milliseconds(200);
  server_options_.link.ack_timeout = channel_options_.link.ack_timeout = absl::Milliseconds(250);
  channel_options_.liveness_timeout = absl::Seconds(3);
  Serve();
  const Channel survivor = ConnectOn(kRxe0);
  const Channel channel = ConnectOn(AddDevice(3));
  Future<Note> call = ProbeRpc::Stub(channel).Hold({});
  ASSERT_TRUE(Eventually([&] { return service_.held() == 1; }));
  Shell("ip link set net3 down");
  EXPECT_TRUE(Is(call.Get(), Code::kUnavailable, "is lost"));
  EXPECT_TRUE(Eventually([&] { return service_.held() == 0; }));
  EXPECT_TRUE(Echoes(survivor));
}

}  // namespace
}  // namespace darpc::test
