// Names, wildcards and bare addresses, on this host's loopback.

#include "tests/support/checks.h"
#include "tests/support/probe_service.h"

namespace darpc::test {
namespace {

class LocalAddresses : public testing::Test {
 protected:
  Server ServeOn(const std::string& address) { return Must(Server::Start(address, {&service_})); }

  static std::string At(const std::string& host, const Server& server) {
    return host + ":" + std::to_string(server.port());
  }

  static absl::Status Reach(const std::string& address) {
    const absl::StatusOr<Channel> channel = Channel::Connect(address);
    return channel.ok() ? ProbeRpc::Stub(*channel).Echo({}).Get().status() : channel.status();
  }

  ProbeService service_;
};

TEST_F(LocalAddresses, BareAddressTakesShmAndPortZeroPicksOne) {
  const Server server = ServeOn("127.0.0.1:0");
  EXPECT_NE(server.port(), 0);
  EXPECT_EQ(server.address(), At("127.0.0.1", server));
  EXPECT_EQ(server.transports(), (std::vector{Transport::kShm, Transport::kTcp}));
  const ConnectionInfo info = *Must(Channel::Connect(server.address())).connection();
  EXPECT_EQ(info.transport, Transport::kShm);
  EXPECT_EQ(info.passed_over, "");
}

TEST_F(LocalAddresses, Ipv4AddressInIpv6FormIsThatIpv4Address) {
  const Server server = ServeOn("[::ffff:127.0.0.1]:0");
  for (const std::string scheme : {"shm://", "tcp://"}) {
    EXPECT_TRUE(IsOk(Reach(At(scheme + "127.0.0.1", server))));
    EXPECT_TRUE(IsOk(Reach(At(scheme + "[::ffff:127.0.0.1]", server))));
  }
}

TEST_F(LocalAddresses, BareAddressFallsBackToTcpAndSaysWhy) {
  const Server server = Must(Server::Start("127.0.0.1:0", {}, {.transports = {Transport::kTcp}}));
  EXPECT_EQ(server.transports(), std::vector{Transport::kTcp});
  const ConnectionInfo info = *Must(Channel::Connect(server.address())).connection();
  EXPECT_EQ(info.transport, Transport::kTcp);
  EXPECT_TRUE(info.passed_over.starts_with("shm: nobody is listening; rdma: ")) << info.passed_over;
  EXPECT_EQ(ConnectFailureOf(Reach(At("shm://127.0.0.1", server))),
            ConnectFailure::kNobodyListening);
}

TEST_F(LocalAddresses, ClientTriesOnlyTheTransportsThatItAllows) {
  const Server both = ServeOn("127.0.0.1:0");
  const ConnectionInfo info =
      *Must(Channel::Connect(both.address(), {.transports = {Transport::kTcp}})).connection();
  EXPECT_EQ(info.transport, Transport::kTcp);
  EXPECT_EQ(info.passed_over, "");

  const Server tcp_only = ServeOn("tcp://127.0.0.1:0");
  const absl::Status status =
      Channel::Connect(At("127.0.0.1", tcp_only), {.transports = {Transport::kShm}}).status();
  EXPECT_EQ(ConnectFailureOf(status), ConnectFailure::kNobodyListening) << status;
}

TEST_F(LocalAddresses, SchemeThatIsNotAllowedIsInvalid) {
  constexpr auto kWrong = absl::StatusCode::kInvalidArgument;
  EXPECT_TRUE(Is(Server::Start("tcp://127.0.0.1:0", {}, {.transports = {Transport::kShm}}), kWrong,
                 "leaves out tcp"));
  EXPECT_TRUE(Is(Channel::Connect("tcp://127.0.0.1:1", {.transports = {Transport::kShm}}), kWrong,
                 "leaves out tcp"));
}

TEST_F(LocalAddresses, ServerLogsOnceWhatItPassesOver) {
  Record<std::pair<LogLevel, std::string>> lines;
  SetLogSink([&](LogLevel level, std::string_view line) { lines.Add({level, std::string(line)}); });
  const std::string address = ServeOn("127.0.0.1:0").address();
  ServeOn("tcp://127.0.0.1:0");
  SetLogSink(nullptr);
  ASSERT_EQ(lines.items().size(), 1);
  const auto [level, line] = lines.items().front();
  EXPECT_EQ(level, LogLevel::kInfo);
  EXPECT_TRUE(line.starts_with(address + ": not listening on rdma: ")) << line;
}

TEST_F(LocalAddresses, BareServerNeedsItsPortOnEveryTransport) {
  const Server first = ServeOn("tcp://127.0.0.1:0");
  EXPECT_TRUE(Is(Server::Start(At("127.0.0.1", first), {}), absl::StatusCode::kAlreadyExists,
                 "tcp: the port is in use"));
}

TEST_F(LocalAddresses, NamedSchemeNeverFallsBack) {
  const Server server = ServeOn("127.0.0.1:0");
  const absl::Status status = Reach(At("rdma://127.0.0.1", server));
  EXPECT_TRUE(Is(status, absl::StatusCode::kUnavailable, "loopback"));
  EXPECT_EQ(ConnectFailureOf(status), ConnectFailure::kNoDevice);
  EXPECT_TRUE(Is(Server::Start("rdma://127.0.0.1:0", {}), absl::StatusCode::kFailedPrecondition,
                 "cannot listen on rdma://127.0.0.1:0"));
}

TEST_F(LocalAddresses, BareAddressWithNoServerGivesEachTransportsReason) {
  const std::string address = ServeOn("127.0.0.1:0").address();
  const absl::Status status = Reach(address);
  EXPECT_TRUE(
      Is(status, absl::StatusCode::kUnavailable, "shm: nobody is listening; rdma: no RDMA"));
  EXPECT_TRUE(Is(status, absl::StatusCode::kUnavailable, "; tcp: nobody is listening"));
  EXPECT_EQ(ConnectFailureOf(status), ConnectFailure::kNobodyListening);
}

TEST_F(LocalAddresses, NamesAreResolvedOnBothSides) {
  for (const std::string scheme : {"shm://", "tcp://"}) {
    const Server named = ServeOn(scheme + "localhost:0");
    EXPECT_TRUE(IsOk(Reach(At("127.0.0.1", named))));
    const Server numeric = ServeOn(scheme + "127.0.0.1:0");
    EXPECT_TRUE(IsOk(Reach(At("localhost", numeric))));
  }
}

TEST_F(LocalAddresses, NameNotFoundIsToldApart) {
  // The empty label makes the resolver fail without asking any server.
  const absl::Status status = Reach("no..such.invalid:1");
  EXPECT_TRUE(Is(status, absl::StatusCode::kUnavailable, "name not found: no..such.invalid"));
  EXPECT_EQ(ConnectFailureOf(status), ConnectFailure::kNameNotFound);
  EXPECT_FALSE(Server::Start("no..such.invalid:0", {}).ok());
}

TEST_F(LocalAddresses, ServerAnswersOnlyOnItsOwnAddress) {
  for (const std::string scheme : {"shm://", "tcp://"}) {
    const Server server = ServeOn(scheme + "[::1]:0");
    EXPECT_TRUE(IsOk(Reach(server.address())));
    EXPECT_EQ(ConnectFailureOf(Reach(At(scheme + "127.0.0.1", server))),
              ConnectFailure::kNobodyListening);
  }
}

TEST_F(LocalAddresses, WildcardServesEveryLocalAddressAndExcludesThem) {
  const auto is_taken = [](const std::string& address) {
    return Is(Server::Start(address, {}), absl::StatusCode::kAlreadyExists);
  };
  for (const std::string scheme : {"shm://", "tcp://"}) {
    const Server wildcard = ServeOn(scheme + "[::]:0");
    for (const char* host : {"127.0.0.1", "127.0.0.2", "[::1]"}) {
      EXPECT_TRUE(IsOk(Reach(At(scheme + host, wildcard))));
      EXPECT_TRUE(is_taken(At(scheme + host, wildcard)));
    }
    const Server specific = ServeOn(scheme + "127.0.0.1:0");
    EXPECT_TRUE(is_taken(At(scheme + "0.0.0.0", specific)));
  }
}

TEST_F(LocalAddresses, ShmRefusesAnotherHostWithoutSendingAnything) {
  const absl::Status status = Reach("shm://203.0.113.9:1");
  EXPECT_TRUE(Is(status, absl::StatusCode::kUnavailable, "not on this host"));
  EXPECT_EQ(ConnectFailureOf(status), ConnectFailure::kNoRoute);
  EXPECT_TRUE(Is(Server::Start("shm://203.0.113.9:0", {}), absl::StatusCode::kFailedPrecondition,
                 "not an address of this host"));
}

}  // namespace
}  // namespace darpc::test
