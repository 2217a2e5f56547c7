// What is particular to tcp: a byte stream that is cut anywhere, and a port open to anybody.

#include <linux/tcp.h>
#include <poll.h>

#include <array>
#include <filesystem>
#include <random>
#include <thread>

#include "src/base/manager_thread.h"
#include "src/loop/time_slice.h"
#include "src/transport/common/preamble.h"
#include "src/transport/tcp/lingering_close.h"
#include "src/transport/tcp/socket.h"
#include "tests/protocol/harness/frames.h"
#include "tests/support/network_test.h"
#include "tests/support/raw_socket.h"

namespace darpc::test {
namespace {

namespace harness = internal::harness;
namespace tcp = internal::tcp;

constexpr char kHttpRequest[] = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";

class Tcp : public NetworkTest {
 protected:
  static std::string Opening() {
    return std::string(internal::AsText(internal::EncodePreamble({65536, 4096})));
  }

  static std::string RecordOf(const harness::OwnedSlot& slot) {
    return AsRecord(harness::Encode(slot));
  }

  static std::string Noise(size_t size) {
    std::string noise(size, 0);
    std::ranges::generate(noise, std::minstd_rand(size));
    return noise;
  }

  static absl::Status AsRefusal(const std::string& bytes) {
    return internal::DecodePreamble(internal::AsBytes(bytes)).status();
  }

  RawSocket Knock() const { return RawSocket::To(server_->port()); }

  // Returns a client that the server has welcomed.
  RawSocket Greeted() const {
    RawSocket client = Knock();
    EXPECT_TRUE(
        client.Write(Opening() + RecordOf({.credits = 4000, .frames = {harness::Hello()}})));
    EXPECT_EQ(client.Read(Opening().size()).size(), Opening().size());
    EXPECT_EQ(client.ReadSlot().at(0).type, internal::FrameType::kWelcome);
    return client;
  }

  void RecordCloses() {
    server_options_.hooks.close = [this](Connection&, const absl::Status& why) {
      closes_.Add(why);
    };
  }

  // Counts the data segments that this process has sent to the server's port, and from that port.
  std::pair<uint32_t, uint32_t> ServersSegments() const {
    std::pair<uint32_t, uint32_t> sum;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
      const internal::Fd socket(dup(std::stoi(entry.path().filename())));
      tcp_info info = {};
      socklen_t size = sizeof info;
      if (getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size) != 0) continue;
      const bool of_server = Must(tcp::LocalAddress(socket)).port() == server_->port();
      const auto peer = tcp::PeerAddress(socket);
      const uint32_t sent = info.tcpi_data_segs_out - info.tcpi_total_retrans;
      if (peer.ok() && peer->port() == server_->port()) sum.first += sent;
      if (peer.ok() && of_server) sum.second += sent;
    }
    return sum;
  }

  Record<absl::Status> closes_;
};
DARPC_INSTANTIATE(Tcp, (std::vector<Network>{{"Tcp", Transport::kTcp, "127.0.0.1"}}));

TEST_P(Tcp, ClientWithAKeyThatIsDroppedDuringSetUpComesBackWithinTheSameTry) {
  const RawSocket listener(Must(tcp::ListenOn(RawSocket::Loopback(0), 1)));
  channel_options_.key = Key{"secret"};
  channel_options_.lazy = true;
  const Channel channel =
      Must(Channel::Connect(GetParam().AddressOf(listener.port()), channel_options_));
  listener.Accept().Read(Opening().size());
  const RawSocket again = listener.Accept();
  EXPECT_EQ(channel.state(), ChannelState::kConnecting);
}

TEST_P(Tcp, OldestOfTooManyUnprovenConnectionsMakesWayAndProvenOnesStay) {
  channel_options_.key = server_options_.keys.emplace_back(Key{"secret"});
  server_options_.max_unproven_connections = 2;
  server_options_.max_connections = 2;
  RecordCloses();
  Start();
  std::vector<RawSocket> strangers;
  const auto challenge =
      RecordOf({.frames = {{internal::FrameType::kChallenge, 0, {}, Noise(32)}}});
  for (int i = 0; i < 5; ++i) {
    const RawSocket& stranger = strangers.emplace_back(Knock());
    ASSERT_TRUE(stranger.Write(Opening() + challenge));
    stranger.Read(Opening().size());
    ASSERT_EQ(stranger.ReadSlot().at(0).type, internal::FrameType::kChallenge);
  }
  EXPECT_TRUE(closes_.items().empty());
  EXPECT_TRUE(Echoes(Must(Connect())));
  for (int i = 0; i < 4; ++i) EXPECT_EQ(strangers[i].ReadToEnd(), "");
  ASSERT_TRUE(strangers[4].Write(RecordOf({.frames = {harness::Hello()}})));
  EXPECT_EQ(strangers[4].ReadSlot().at(0).type, internal::FrameType::kClose);
}

TEST_P(Tcp, CallsOfABatchShareOneWriteAndSoDoTheirReplies) {
  server_options_.probe_interval = absl::Hours(1);
  Start();
  // A core that loses its CPU within the batch rightly sends the replies so far when its slice
  // ends.
  EXPECT_TRUE(Eventually([&] {
    const auto [requests, replies] = ServersSegments();
    const internal::TimePoint start = internal::SystemClock().Now();
    std::vector<Future<Note>> calls(40);  // They fill three slots.
    {
      const Batch batch(*channel_);
      for (Future<Note>& call : calls) call = stub_->Echo(Numbered(1, std::string(200, 'b')));
    }
    for (Future<Note>& call : calls) EXPECT_TRUE(IsOk(call.Get()));
    EXPECT_EQ(ServersSegments().first, requests + 1);
    const int64_t slices =
        2 + (internal::SystemClock().Now() - start) / internal::TimeSlice::kLength;
    const int64_t writes = ServersSegments().second - replies;
    EXPECT_LE(writes, slices);
    return writes == 1;
  }));
}

TEST_P(Tcp, ConnectionsStartFromTheLocalAddressesThatWork) {
  Record<std::string> peers;
  server_options_.hooks.open = [&](Connection& connection) { peers.Add(connection.peer().host); };
  Serve();
  channel_options_.local_addresses = {"nowhere0"};
  EXPECT_TRUE(Is(Connect(), Code::kUnavailable, "there is no interface nowhere0"));
  channel_options_.local_addresses = {"::1", "127.0.0.7", "lo"};
  const Channel channel = Must(Connect());
  EXPECT_TRUE(Echoes(channel));
  std::vector<std::string> hosts = peers.Await(2);
  std::ranges::sort(hosts);
  EXPECT_EQ(hosts, (std::vector<std::string>{"127.0.0.1", "127.0.0.7"}));
  StopServer();
}

TEST_P(Tcp, StreamMayBeCutAtEveryByte) {
  Serve();
  const RawSocket client = Knock();
  const std::string probe = "prob";
  for (const char byte : Opening() + RecordOf({.frames = {harness::Hello()}}) + probe +
                             RecordOf({.frames = {harness::Ping()}})) {
    ASSERT_TRUE(client.Write({&byte, 1}));
    absl::SleepFor(absl::Milliseconds(1));  // The server then most likely reads it alone.
  }
  EXPECT_TRUE(IsOk(AsRefusal(client.Read(Opening().size()))));
  harness::Frames frames = client.ReadSlot();
  while (frames.empty() || frames.back() != harness::Pong()) frames = client.ReadSlot();
}

TEST_P(Tcp, CallsThatOverfillTheSocketArriveWhole) {
  server_options_.link = channel_options_.link = {.slot_size = 65536, .receive_queue_depth = 256};
  Start();
  Signal release;
  Future<Note> blocker = FreezeCore(release);
  const std::string data = Noise(60'000);
  std::vector<Future<Note>> calls;
  calls.reserve(250);
  for (int i = 0; i < 250; ++i) calls.push_back(stub_->Echo(Numbered(i, data.substr(i))));
  release.Raise();
  for (int i = 0; i < 250; ++i) EXPECT_TRUE(Must(calls[i].Get()).data() == data.substr(i)) << i;
  EXPECT_TRUE(IsOk(blocker.Get()));
}

TEST_P(Tcp, HttpOrGarbageInPlaceOfAPreambleIsRefusedAlone) {
  RecordCloses();
  Start();
  for (const std::string& garbage : {std::string(kHttpRequest), std::string("\n"), Noise(10'000)}) {
    const RawSocket stranger = Knock();
    ASSERT_TRUE(stranger.Write(garbage));
    EXPECT_TRUE(Is(AsRefusal(stranger.ReadToEnd()), Code::kFailedPrecondition, "not speak darpc"));
    EXPECT_TRUE(Echoes(*channel_));
  }
  EXPECT_TRUE(closes_.items().empty());
  StopServer();
}

TEST_P(Tcp, HttpOrGarbageAfterAPreambleClosesThatConnectionAlone) {
  server_options_.handshake_timeout = absl::Hours(1);
  RecordCloses();
  Start();
  const std::string garbages[] = {kHttpRequest, Noise(10'000), std::string(100, 0),
                                  harness::Fields(uint32_t{100}) + Noise(100)};
  for (const std::string& garbage : garbages) {
    const RawSocket early = Knock();
    ASSERT_TRUE(early.Write(Opening() + garbage));
    EXPECT_TRUE(early.Await(POLLRDHUP));
    const RawSocket late = Greeted();
    ASSERT_TRUE(late.Write(garbage));
    EXPECT_TRUE(late.Await(POLLRDHUP));
    EXPECT_TRUE(Echoes(*channel_));
  }
  const std::vector<absl::Status> reasons = closes_.Await(std::size(garbages));
  EXPECT_EQ(reasons.size(), std::size(garbages));
  for (const absl::Status& why : reasons) EXPECT_TRUE(Is(why, Code::kInternal, "protocol error"));
  StopServer();
}

TEST_P(Tcp, OtherVersionIsToldSoWhateverFollowsItsPreamble) {
  Serve();
  const RawSocket client = Knock();
  ASSERT_TRUE(client.Write("dRPC\x09\x09\xff" + Noise(5000)));
  EXPECT_TRUE(Is(AsRefusal(client.ReadToEnd()), Code::kFailedPrecondition, "versions 9 to 9"));
}

TEST_P(Tcp, ClientsThatStallMidHandshakeDelayNobody) {
  server_options_.backlog = 4;
  Serve();
  std::vector<RawSocket> stalled;
  for (size_t said = 0; said <= Opening().size(); said += 2) {
    ASSERT_TRUE(stalled.emplace_back(Knock()).Write(Opening().substr(0, said)));
    EXPECT_TRUE(Echoes(Must(Connect())));
  }
}

TEST_P(Tcp, ClientsThatStallMidHandshakeAreDropped) {
  server_options_.handshake_timeout = absl::Milliseconds(100);
  Serve();
  for (const size_t said : {size_t{0}, size_t{10}, Opening().size()}) {
    const RawSocket client = Knock();
    client.Write(Opening().substr(0, said));
    EXPECT_TRUE(client.Await(POLLRDHUP));
  }
}

TEST_P(Tcp, ServerOfAnotherProtocolIsAMismatchAndASilentOneATimeout) {
  const RawSocket listener(Must(tcp::ListenOn(RawSocket::Loopback(0), 8)));
  const std::string address = GetParam().AddressOf(listener.port());
  std::thread server([&] {
    const RawSocket client = listener.Accept();
    client.Read(Opening().size());
    client.Write("HTTP/1.1 400 Bad Request\r\n\r\n");
  });
  const absl::Status status = Channel::Connect(address, channel_options_).status();
  server.join();
  EXPECT_TRUE(Is(status, Code::kFailedPrecondition, "does not speak darpc"));
  EXPECT_EQ(ConnectFailureOf(status), ConnectFailure::kVersionMismatch);

  channel_options_.connect_timeout = absl::Milliseconds(30);
  EXPECT_EQ(ConnectFailureOf(Channel::Connect(address, channel_options_).status()),
            ConnectFailure::kTimedOut);
}

TEST_P(Tcp, SocketThatConnectsToItselfHasFoundNobody) {
  const internal::Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  internal::SocketAddress address = RawSocket::Loopback(0);
  ASSERT_EQ(bind(socket.get(), address.get(), address.size()), 0);
  address = Must(tcp::LocalAddress(socket));
  ASSERT_EQ(connect(socket.get(), address.get(), address.size()), 0);
  EXPECT_EQ(ConnectFailureOf(tcp::FinishConnecting(socket, address)),
            ConnectFailure::kNobodyListening);
}

TEST_P(Tcp, HangingUpLosesNoOutputToUnreadInput) {
  const RawSocket listener(Must(tcp::ListenOn(RawSocket::Loopback(0), 8)));
  const RawSocket staying = RawSocket::To(listener.port());
  RawSocket leaving = listener.Accept();
  const int small = 16384;
  ASSERT_TRUE(staying.Write("never read"));
  internal::Fd socket = leaving.Release();
  ASSERT_EQ(setsockopt(socket.get(), SOL_SOCKET, SO_SNDBUF, &small, sizeof small), 0);

  const std::string reporter = Noise(300'000);
  const internal::Bytes bytes = internal::AsBytes(reporter);
  ASSERT_TRUE(IsOk(internal::ManagerThread::Start()));
  internal::ManagerThread::Get().RunAndWait(
      [&] { tcp::HangUp({std::move(socket)}, {bytes.begin(), bytes.end()}); });
  EXPECT_TRUE(staying.ReadToEnd() == reporter);
  // Since this side never hangs up, the server resets the connection.
  EXPECT_TRUE(staying.Await(POLLHUP));
}

TEST_P(Tcp, ClientThatDoesNotReadOutlastsTheProbesAndMissesNoReply) {
  server_options_.probe_interval = absl::Milliseconds(50);
  server_options_.link.slot_size = 65536;
  service_.SetScript([](Context&, const Note&, Note& reply) {
    reply.set_data(std::string(60'000, 'r'));
    return absl::OkStatus();
  });
  RecordCloses();
  Serve();
  const RawSocket client = Greeted();
  constexpr size_t kCalls = 150;
  const internal::Method script("darpc.test.Probe/Script", internal::Repeatable::kNo);
  harness::Frames requests;
  for (size_t n = 1; n <= kCalls; ++n) {
    requests.push_back(harness::Request(harness::Nth(n)));
    requests.back().payload = harness::Fields(script.id);
  }
  ASSERT_TRUE(client.Write(RecordOf({.frames = requests})));
  absl::SleepFor(absl::Seconds(8));  // This is longer than a silent host is given.
  EXPECT_TRUE(closes_.items().empty());
  for (size_t n = 1; n <= kCalls; ++n) ASSERT_EQ(client.ReadSlot().at(0).ticket, harness::Nth(n));
  StopServer();
}

TEST_P(Tcp, QuietConnectionsAreHeardBesideABusyOne) {
  server_options_.poll.mode = Polling::kBusy;  // A sleep would cause a scan.
  Start();
  const Channel quiet = Must(Connect());
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) ASSERT_EQ(Pipeline(*channel_, 100, 16), 100);
  });
  for (int i = 0; i < 10; ++i) {
    const int runs = service_.runs();
    ASSERT_TRUE(Eventually([&] { return service_.runs() > runs + 1000; }));
    EXPECT_TRUE(Echoes(quiet));
  }
}

TEST_P(Tcp, EachSideKnowsTheOthersAddress) {
  Record<Peer> clients;
  server_options_.hooks.open = [&](Connection& connection) { clients.Add(connection.peer()); };
  server_ = Must(Server::Start("tcp://[::]:0", {&service_}, server_options_));
  const RawSocket client = Greeted();
  EXPECT_EQ(clients.Await(1).at(0).ToString(), "127.0.0.1:" + std::to_string(client.port()));
  const std::string address = "[::1]:" + std::to_string(server_->port());
  EXPECT_EQ(Must(Channel::Connect(address)).connection()->peer.ToString(), address);
  EXPECT_EQ(clients.Await(2).at(1).host, "::1");
  StopServer();
}

}  // namespace
}  // namespace darpc::test
