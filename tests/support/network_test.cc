#include "tests/support/network_test.h"

#include <algorithm>

#include "src/loop/loop.h"
#include "tests/support/certificates.h"
#include "tests/support/ports.h"

namespace darpc::test {

std::vector<Network> AlsoTrusted(std::vector<Network> networks) {
  for (Network network : std::vector(networks)) {
    if (network.transport != Transport::kRdma || network.client != Client::kShared) continue;
    network.trust_peers = true;
    network.name += "Trusted";
    networks.push_back(std::move(network));
  }
  return networks;
}

std::vector<Network> AlsoTls(std::vector<Network> networks) {
  if (std::ranges::count(networks, Transport::kTcp, &Network::transport) == 0) return networks;
  networks.push_back(
      {.name = "Tls", .transport = Transport::kTcp, .host = "127.0.0.1", .tls = true});
  return networks;
}

std::vector<Network> AlsoGrpc(std::vector<Network> networks) {
  if (std::ranges::count(networks, Transport::kTcp, &Network::transport) == 0) return networks;
  const Network grpc = {.name = "Grpc",
                        .transport = Transport::kTcp,
                        .host = "127.0.0.1",
                        .protocol = Protocol::kGrpc};
  networks.insert(networks.end(), {grpc, grpc});
  networks.back().name = "GrpcTls";
  networks.back().tls = true;
  return networks;
}

std::vector<Network> NetworksWithEveryClient() {
  const std::pair<Client, const char*> clients[] = {{Client::kShared, "Shared"},
                                                    {Client::kActive, "Active"},
                                                    {Client::kPassive, "Passive"},
                                                    {Client::kEpoll, "Epoll"}};
  std::vector<Network> networks;
  for (const Network& network : Networks()) {
    for (const auto& [client, name] : clients) {
      networks.push_back(network);
      networks.back().client = client;
      networks.back().name += name;
    }
  }
  return networks;
}

std::vector<Network> NetworksInEveryMode() {
  const std::pair<Polling, const char*> modes[] = {{Polling::kBusy, "Busy"},
                                                   {Polling::kBlocking, "Blocking"}};
  std::vector<Network> networks = NetworksWithEveryClient();
  for (const Network& network : Networks()) {
    for (const auto& [polling, name] : modes) {
      networks.push_back(network);
      networks.back().polling = polling;
      networks.back().name += name;
    }
  }
  return networks;
}

NetworkTest::NetworkTest() {
  GetParam().set_up();
  server_options_.poll.mode = channel_options_.poll.mode = GetParam().polling;
  server_options_.link.trust_peers = channel_options_.link.trust_peers = GetParam().trust_peers;
  // A send without a credit then breaks the connection instead of being retried.
  server_options_.link.rnr_retry_count = channel_options_.link.rnr_retry_count = 0;
  // A test of one of these options sets it itself.
  server_options_.handshake_timeout = server_options_.stall_warning = kWaitLimit;
  channel_options_.connect_timeout = channel_options_.liveness_timeout = kWaitLimit;

  if (GetParam().tls) {
    server_options_.tls = ServerTlsAs("server");
    channel_options_.tls = ClientTls{.ca_file = CertificatePath("ca")};
  }

  const Client client = GetParam().client;
  if (client == Client::kActive) channel_options_.mode = ClientMode::kActive;
  if (client != Client::kPassive && client != Client::kEpoll) return;
  channel_options_.poller = &poller_.emplace(Must(Poller::Create(channel_options_.poll)));
  poller_of_this_thread = &*poller_;
  if (client == Client::kEpoll) epoll_thread_.emplace(*poller_);
}

void NetworkTest::TearDown() {
  service_.StopHolding();
  Disconnect();
  epoll_thread_.reset();
  poller_of_this_thread = nullptr;
  poller_.reset();
  server_.reset();
  GetParam().tear_down();
}

void NetworkTest::Serve(int port) {
  if (port == 0) port = ReservedPort();
  server_ = Must(Server::Start(GetParam().AddressOf(port), {&service_}, server_options_));
}

absl::StatusOr<Channel> NetworkTest::Connect() const {
  return Channel::Connect(server_->address(), channel_options_);
}

void NetworkTest::Start() {
  Serve();
  channel_ = Must(Connect());
  stub_.emplace(*channel_);
}

void NetworkTest::Disconnect() {
  stub_.reset();
  channel_.reset();
}

int NetworkTest::StopServer() {
  const int port = server_->port();
  server_->Shutdown(absl::ZeroDuration());
  server_.reset();
  return port;
}

testing::AssertionResult NetworkTest::Echoes(const Channel& channel, uint64_t number) {
  const absl::StatusOr<Note> reply =
      ProbeRpc::Stub(channel).Echo(Numbered(number), {.timeout = kWaitLimit}).Get();
  if (!reply.ok()) return IsOk(reply);
  return testing::AssertionResult(reply->number() == number) << "got " << reply->number();
}

int NetworkTest::Pipeline(const Channel& channel, int count, int depth, uint64_t first) {
  const ProbeRpc::Stub stub(channel);
  const auto request = [&](int i) { return Numbered(first + i, std::string(i % 200, 'd')); };
  std::vector<Future<Note>> window(depth);
  int right = 0;
  for (int i = 0; i < count + depth; ++i) {
    Future<Note>& call = window[i % depth];
    if (call.valid()) {
      const absl::StatusOr<Note> reply = call.Get();
      right += reply.ok() && reply->SerializeAsString() == request(i - depth).SerializeAsString();
    }
    if (i < count) call = stub.Echo(request(i));
  }
  return right;
}

Future<Note> NetworkTest::FreezeCore(const Signal& release) {
  const auto entered = std::make_shared<Signal>();
  service_.SetScript([entered, &release](Context&, const Note&, Note&) {
    const internal::Loop::Hold no_stand_in(*internal::Loop::Current());
    entered->Raise();
    return release.Await() ? absl::OkStatus() : absl::AbortedError("never released");
  });
  Future<Note> call = stub_->Script({});
  EXPECT_TRUE(entered->Await());
  return call;
}

}  // namespace darpc::test
