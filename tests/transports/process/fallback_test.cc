// Bare addresses, with a stand-in for rdma that behaves as no device here does.

#include <array>

#include "src/base/errors.h"
#include "src/base/manager_thread.h"
#include "src/loop/dedicated_driver.h"
#include "src/transport/dial.h"
#include "src/transport/listeners.h"
#include "src/transport/tcp/tcp.h"
#include "tests/support/checks.h"
#include "tests/support/probe_service.h"

namespace darpc::internal {
namespace {

using test::Is;
using test::Must;

constexpr TransportFactory kRealTcp = {Transport::kTcp, tcp::Listen, tcp::Connect};

absl::StatusOr<std::unique_ptr<Connector>> NeverAnswer(ConnectRequest /*request*/) {
  return std::make_unique<Connector>();
}

// It listens on a TCP port, as iWARP may, and its connects get no answer.
constexpr std::array<TransportFactory, 2> kOddRdmaThenTcp = {
    {{Transport::kRdma, tcp::Listen, NeverAnswer}, kRealTcp}};

// It listens without holding the TCP port of the same number.
template <bool kIwarp>
constexpr TransportFactory kPortless = {
    Transport::kRdma,
    [](const ListenRequest& request) -> absl::StatusOr<std::unique_ptr<Listener>> {
      struct Portless final : Listener {
        explicit Portless(uint16_t asked) : number(asked) {}
        uint16_t port() const override { return number; }
        bool may_take_tcp_port() const override { return kIwarp; }
        const uint16_t number;
      };
      return std::make_unique<Portless>(request.address.port());
    },
    NeverAnswer};

absl::StatusOr<Dialled> DialWithOddRdma(uint16_t port, absl::Duration timeout) {
  const std::shared_ptr<Loop> loop =
      Must(DedicatedDriver::CreateLoop(DedicatedDriver::Role::kActiveClient, {}));
  std::optional<absl::StatusOr<Dialled>> result;
  const Dial dial(
      {std::nullopt, "127.0.0.1", port}, {}, std::nullopt, timeout, loop,
      [&](absl::StatusOr<Dialled> dialled) { result = std::move(dialled); }, kOddRdmaThenTcp);
  DedicatedDriver::Run(*loop, [&] { return result.has_value(); });
  return *std::move(result);
}

// Returns the transports that a server would listen on.
absl::StatusOr<std::vector<Transport>> ListenWith(std::span<const TransportFactory> drivers,
                                                  uint16_t port) {
  DARPC_RETURN_IF_ERROR(ManagerThread::Start());
  absl::StatusOr<std::vector<Transport>> result;
  ManagerThread::Get().RunAndWait([&] {
    const auto listeners = Listeners::Open({std::nullopt, "127.0.0.1", port},
                                           {*SocketAddress::FromLiteral("127.0.0.1", port)},
                                           {{}, 1, test::kWaitLimit, nullptr}, drivers);
    listeners.ok() ? result = listeners->transports : result = listeners.status();
  });
  return result;
}

TEST(Fallback, UnansweredRdmaLeavesTimeForTcp) {
  const Server server = Must(Server::Start("tcp://127.0.0.1:0", {}));
  const Dialled dialled = Must(DialWithOddRdma(server.port(), absl::Seconds(4)));
  EXPECT_EQ(dialled.link->info().transport, Transport::kTcp);
  EXPECT_EQ(dialled.passed_over, "rdma: no answer in time");
}

TEST(Fallback, SlowRdmaKeepsTheWholeTimeoutWhenTcpFails) {
  const uint16_t vacant = Must(Server::Start("tcp://127.0.0.1:0", {})).port();
  const absl::Status status = DialWithOddRdma(vacant, absl::Seconds(1)).status();
  EXPECT_TRUE(Is(status, absl::StatusCode::kDeadlineExceeded, "rdma: no answer within 1s; tcp: "));
  EXPECT_EQ(ConnectFailureOf(status), ConnectFailure::kTimedOut);
}

TEST(Fallback, TcpYieldsAPortThatItSharesWithRdma) {
  const test::LogCapture log;
  EXPECT_EQ(Must(ListenWith(kOddRdmaThenTcp, 0)), std::vector{Transport::kRdma});
  EXPECT_TRUE(log.Has("not listening on tcp: rdma holds the port"));
}

TEST(Fallback, TcpWarnsOfAPortThatIwarpMayTakeFromIt) {
  for (const bool iwarp : {false, true}) {
    const test::LogCapture log;
    const uint16_t vacant = Must(Server::Start("tcp://127.0.0.1:0", {})).port();
    EXPECT_EQ(
        Must(ListenWith(std::array{iwarp ? kPortless<true> : kPortless<false>, kRealTcp}, vacant)),
        (std::vector{Transport::kRdma, Transport::kTcp}));
    EXPECT_EQ(log.Has("tcp shares its port with iWARP"), iwarp);
  }
}

TEST(Fallback, TcpPortOfAnotherProgramIsNotPassedOver) {
  const Server other = Must(Server::Start("tcp://127.0.0.1:0", {}));
  EXPECT_TRUE(Is(ListenWith(std::array{kPortless<false>, kRealTcp}, other.port()),
                 absl::StatusCode::kAlreadyExists, "tcp: the port is in use"));
}

}  // namespace
}  // namespace darpc::internal
