// Certificates and tokens, in both protocols.

#include <filesystem>
#include <fstream>

#include "darpc/statistics.h"
#include "tests/support/certificates.h"
#include "tests/support/network_test.h"
#include "tests/support/raw_socket.h"

namespace darpc::test {
namespace {

std::vector<Network> BothProtocols() {
  const Network darpc = {
      .name = "Darpc", .transport = Transport::kTcp, .host = "127.0.0.1", .tls = true};
  Network grpc = darpc;
  grpc.name = "Grpc";
  grpc.protocol = Protocol::kGrpc;
  return {darpc, grpc};
}

class Tls : public NetworkTest {
 protected:
  ServerTls& server_tls() { return server_options_.tls.value(); }
  ClientTls& client_tls() { return channel_options_.tls.value(); }

  void ExpectRefusal(const std::string& text) {
    const absl::Status status = Connect().status();
    EXPECT_TRUE(Is(status, Code::kUnauthenticated, text));
    EXPECT_EQ(ConnectFailureOf(status), ConnectFailure::kRejected) << status;
    EXPECT_EQ(service_.runs(), 0);
  }
};
DARPC_INSTANTIATE(Tls, BothProtocols());

TEST_P(Tls, FaultOfTheServersCertificateIsNamed) {
  for (const auto& [name, text] : std::map<std::string, std::string>{
           {"expired", "the server's certificate has expired"},
           {"stranger", "the server's certificate is from an unknown authority"},
           {"elsewhere", "the server's certificate does not match the IP address"}}) {
    server_options_.tls = ServerTlsAs(name);
    Serve();
    ExpectRefusal(text);
  }
  server_options_.tls = ServerTlsAs("elsewhere");
  Serve();
  client_tls().server_name = "another.example";
  ExpectRefusal("does not match the name another.example");
  client_tls().server_name = "elsewhere.example";
  EXPECT_EQ(Must(Connect()).connection().value().peer.certificate->common_name, "elsewhere");
  client_tls() = {};
  ExpectRefusal("unknown authority");
  client_tls().verify_server = false;
  EXPECT_EQ(Must(Connect()).connection().value().peer.certificate, nullptr);
}

TEST_P(Tls, FaultOfTheClientsCertificateIsNamedOnBothSides) {
  const LogCapture log;
  server_tls().client_ca_file = CertificatePath("ca");
  Serve();
  channel_options_.tls = ClientTlsAs("expired");
  ExpectRefusal("the client's certificate has expired");
  channel_options_.tls = ClientTlsAs("stranger");
  ExpectRefusal("the client's certificate is from an unknown authority");
  channel_options_.tls = ClientTls{.ca_file = CertificatePath("ca")};
  ExpectRefusal("the server requires a certificate");
  EXPECT_TRUE(Eventually([&] { return log.Has("the client's certificate has expired"); }));
}

TEST_P(Tls, HooksSeeWhoTheClientIs) {
  Record<std::optional<Certificate>> seen;
  server_tls().client_ca_file = CertificatePath("ca");
  server_tls().client_certificate_optional = true;
  server_options_.hooks.accept = [&](Connection& connection) {
    const auto& certificate = connection.peer().certificate;
    seen.Add(certificate != nullptr ? std::optional(*certificate) : std::nullopt);
    return connection.encrypted() ? absl::OkStatus() : absl::InternalError("plain");
  };
  Serve();
  EXPECT_TRUE(Echoes(Must(Connect())));
  channel_options_.tls = ClientTlsAs("ada");
  EXPECT_TRUE(Echoes(Must(Connect())));
  const Certificate ada = {"CN=ada,O=Example", "ada", {"ada.example"}, {"spiffe://example/ada"}};
  EXPECT_EQ(seen.items(), (std::vector<std::optional<Certificate>>{std::nullopt, ada}));
}

TEST_P(Tls, NeitherSideFallsBackToAPlainConnection) {
  Serve();
  const std::optional<ClientTls> tls = std::exchange(channel_options_.tls, std::nullopt);
  ExpectRefusal("it requires TLS");
  server_options_.tls.reset();
  Serve();
  channel_options_.tls = tls;
  ExpectRefusal("the server does not speak TLS");
}

TEST_P(Tls, NewCertificatesNeedNoRestartAndBrokenOnesAreIgnored) {
  const LogCapture log;
  const auto install = [](const std::string& name, const std::string& extension) {
    std::filesystem::copy_file(CertificatePath(name, extension),
                               CertificatePath("next", extension));
    std::filesystem::rename(CertificatePath("next", extension), CertificatePath("live", extension));
  };
  install("expired", ".pem");
  install("expired", ".key");
  server_options_.tls = ServerTlsAs("live");
  Serve();
  ExpectRefusal("has expired");
  install("server", ".pem");
  ExpectRefusal("has expired");
  EXPECT_TRUE(log.Has("does not belong to the first certificate"));
  install("server", ".key");
  const Channel channel = Must(Connect());
  std::ofstream(CertificatePath("live")) << "half written";
  EXPECT_TRUE(Echoes(channel));
  EXPECT_TRUE(Echoes(Must(Connect())));
}

TEST_P(Tls, StalledHandshakesDelayNobody) {
  Serve();
  std::vector<RawSocket> stalled;
  while (stalled.size() < 20)
    ASSERT_TRUE(stalled.emplace_back(RawSocket::To(server_->port())).Write("\x16\x03\x01"));
  EXPECT_TRUE(Echoes(Must(Connect())));
}

TEST_P(Tls, HandshakeNeedsNoCore) {
  server_tls().client_ca_file = CertificatePath("ca");
  channel_options_.tls = ClientTlsAs("ada");
  Start();
  Signal release;
  Future<Note> frozen = FreezeCore(release);
  channel_options_.tls = ClientTlsAs("expired");
  EXPECT_TRUE(Is(Connect(), Code::kUnauthenticated, "has expired"));
  release.Raise();
  EXPECT_TRUE(IsOk(frozen.Get()));
}

TEST(TlsTransports, ShmIsUsedOnlyIfItIsNamed) {
  const ClientTls tls = {.ca_file = CertificatePath("ca")};
  const auto transport = [&](const std::string& address, std::vector<Transport> allowed) {
    return Must(Channel::Connect(address, {.transports = std::move(allowed), .tls = tls}))
        .connection()
        .value()
        .transport;
  };
  EXPECT_EQ(Must(Server::Start("127.0.0.1:0", {}, {.tls = ServerTlsAs("server")})).transports(),
            std::vector{Transport::kTcp});
  const std::vector both = {Transport::kShm, Transport::kTcp};
  const Server server =
      Must(Server::Start("127.0.0.1:0", {}, {.transports = both, .tls = ServerTlsAs("server")}));
  EXPECT_EQ(transport(server.address(), {}), Transport::kTcp);
  EXPECT_EQ(transport(server.address(), both), Transport::kShm);
  EXPECT_EQ(transport("shm://" + server.address(), {}), Transport::kShm);

  const Server plain = Must(Server::Start("127.0.0.1:0", {}));
  EXPECT_TRUE(Is(Channel::Connect(plain.address(), {.tls = tls}), Code::kUnauthenticated,
                 "does not speak TLS"));
}

TEST(TlsTransports, LaterListOfServersCannotSwitchTheEncryptionOff) {
  const std::vector both = {Transport::kShm, Transport::kTcp};
  const Server server =
      Must(Server::Start("127.0.0.1:0", {}, {.transports = both, .tls = ServerTlsAs("server")}));
  ChannelOptions options = {.tls = ClientTls{.ca_file = CertificatePath("ca")}};
  const Channel channel = Must(Channel::Connect(server.address(), options));
  for (const char* scheme : {"rdma://", "shm://"}) {
    const std::string address = scheme + server.address();
    EXPECT_TRUE(Is(channel.SetAddresses(address), Code::kInvalidArgument, "not be encrypted"));
    options.resolver = [address](std::string_view) { return std::vector{address}; };
    EXPECT_TRUE(Is(Channel::Connect("", options), Code::kInvalidArgument, "not be encrypted"));
  }
  options.transports = both;
  EXPECT_EQ(Must(Channel::Connect("", options)).connection().value().transport, Transport::kShm);
}

TEST(TlsOptions, BadFilesAndUnsafeTokensAreRefusedAtOnce) {
  const auto serve = [](ServerOptions options) {
    return Server::Start("127.0.0.1:0", {}, std::move(options)).status();
  };
  const ServerTls good = ServerTlsAs("server");
  const std::vector<Key> secret = {{.secret = "a secret"}};
  EXPECT_TRUE(Is(serve({.tls = ServerTlsAs("missing")}), Code::kInvalidArgument,
                 "missing.key\": No such file"));
  EXPECT_TRUE(Is(serve({.tls = ServerTls{good.private_key_file, good.private_key_file}}),
                 Code::kInvalidArgument, "certificates in PEM format"));
  EXPECT_TRUE(Is(serve({.tls = ServerTls{good.certificate_file}}), Code::kInvalidArgument,
                 "private_key_file"));
  EXPECT_TRUE(Is(serve({.tokens = secret}), Code::kInvalidArgument, "tokens require tls"));
  EXPECT_TRUE(Is(serve({.keys = secret, .tls = good, .tokens = secret}), Code::kInvalidArgument,
                 "also a key"));

  const auto connect = [](const char* address, ChannelOptions options) {
    options.lazy = true;
    return Channel::Connect(address, std::move(options)).status();
  };
  const ClientTls tls = ClientTlsAs("ada");
  EXPECT_TRUE(
      Is(connect("grpc://127.0.0.1:1", {.token = "t"}), Code::kInvalidArgument, "only under TLS"));
  EXPECT_TRUE(
      Is(connect("grpc://127.0.0.1:1", {.tls = ClientTls{.verify_server = false}, .token = "t"}),
         Code::kInvalidArgument, "verified"));
  EXPECT_TRUE(Is(connect("tcp://127.0.0.1:1", {.tls = tls, .token = "t"}), Code::kInvalidArgument,
                 "only for grpc://"));
  EXPECT_TRUE(Is(connect("grpc://127.0.0.1:1", {.key = secret[0]}), Code::kInvalidArgument,
                 "cannot prove a key"));
}

class Tokens : public NetworkTest {
 protected:
  Tokens() {
    server_options_.tokens = {{"first secret", "first"}, {"second secret", "second"}};
    server_options_.hooks.accept = [this](Connection& connection) {
      names_.Add(std::string(connection.key_name()));
      return absl::OkStatus();
    };
  }

  Channel ByGrpc() const {
    return Must(
        Channel::Connect("grpc://127.0.0.1:" + std::to_string(server_->port()), channel_options_));
  }

  static absl::Status CallWith(const Channel& channel, const Metadata& metadata = {}) {
    return ProbeRpc::Stub(channel).Echo({}, {.metadata = &metadata}).Get().status();
  }

  Record<std::string> names_;
};
DARPC_INSTANTIATE(Tokens, std::vector{BothProtocols().front()});

TEST_P(Tokens, EveryCallNeedsOneAndNoHookRunsBeforeTheFirst) {
  Serve();
  const Channel channel = ByGrpc();
  EXPECT_TRUE(Is(CallWith(channel), Code::kUnauthenticated, "a bearer token"));
  EXPECT_TRUE(Is(CallWith(channel, {{"authorization", "Bearer first secre"}}),
                 Code::kUnauthenticated, "not among"));
  EXPECT_TRUE(names_.items().empty());
  EXPECT_TRUE(IsOk(CallWith(channel, {{"authorization", "bearer second secret"}})));
  EXPECT_TRUE(Is(CallWith(channel), Code::kUnauthenticated));
  EXPECT_TRUE(Is(CallWith(channel, {{"authorization", "Bearer first secret"}}),
                 Code::kUnauthenticated, "another token"));
  EXPECT_EQ(service_.runs(), 1);
  EXPECT_EQ(server_->statistics().refused_keys(), 4);

  channel_options_.token = "first secret";
  service_.SetScript([](Context& context, const Note&, Note&) {
    return context.metadata().empty() ? absl::OkStatus()
                                      : absl::InternalError("the handler sees the token");
  });
  EXPECT_TRUE(IsOk(ProbeRpc::Stub(ByGrpc()).Script({}).Get()));
  EXPECT_EQ(names_.items(), (std::vector<std::string>{"second", "first"}));
}

TEST_P(Tokens, TheyCloseDarpcsOwnProtocolToo) {
  Serve();
  EXPECT_TRUE(Is(Connect(), Code::kUnauthenticated, "it requires a certificate"));
}

TEST_P(Tokens, ServerWithKeysTakesACertificateButNeverTheKey) {
  server_options_.tokens = {};
  server_options_.keys = {{.secret = "the key"}};
  server_options_.tls.value().client_ca_file = CertificatePath("ca");
  server_options_.tls.value().client_certificate_optional = true;
  Serve();
  EXPECT_TRUE(
      Is(CallWith(ByGrpc(), {{"authorization", "Bearer the key"}}), Code::kUnauthenticated));
  channel_options_.tls = ClientTlsAs("ada");
  EXPECT_TRUE(IsOk(CallWith(ByGrpc())));

  server_options_.tls.reset();
  channel_options_.tls.reset();
  Serve();
  EXPECT_TRUE(Is(CallWith(ByGrpc()), Code::kUnauthenticated, "needs TLS"));
  EXPECT_EQ(service_.runs(), 1);
}

}  // namespace
}  // namespace darpc::test
