#include "bench/fleet.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <optional>
#include <thread>
#include <vector>

#include "darpc/statistics.h"
#include "echo.darpc.h"

namespace darpc::bench {
namespace {

using std::chrono::microseconds;

constexpr microseconds kGapBetweenCalls(1000);
constexpr absl::Duration kFreezeTimeout = absl::Milliseconds(100);
constexpr absl::Duration kHedgeAfter = absl::Milliseconds(1);
constexpr absl::Duration kLongestStart = absl::Seconds(60);

using Servers = std::array<std::optional<ServerProcess>, 3>;

void CountOutcome(const absl::Status& status, Report& report) {
  ++(status.ok() ? report.calls : report.errors);
  report.first_error.Update(status);
}

absl::Status AwaitAllReady(const Channel& channel) {
  const auto is_ready = [](const auto& server) {
    return server.state() == v1::ChannelStatistics::READY;
  };
  for (const absl::Time end = absl::Now() + kLongestStart; absl::Now() < end;
       absl::SleepFor(absl::Milliseconds(10))) {
    if (std::ranges::all_of(channel.statistics().servers(), is_ready)) return absl::OkStatus();
  }
  return absl::UnavailableError("a server has not become ready");
}

// Sends rounds of `load.depth` echoes, for the load's time and then for as long as `busy` is set.
void RunRounds(const Channel& channel, const Load& load, bool keyed, const std::atomic<bool>& busy,
               Report& report) {
  const EchoRpc::Stub stub(channel);
  Payload request;
  request.set_data(std::string(load.size, 'x'));
  Payload reply;
  std::vector<std::string> keys;
  while (keys.size() < 1024) keys.push_back("user:" + std::to_string(100'000 + keys.size()));
  std::vector<Future<>> calls(load.depth);
  size_t next_key = 0;
  for (const Clock::duration time : {load.warm_up(), load.duration()}) {
    report.Restart();
    const Clock::time_point begin = Clock::now();
    do {
      {
        const Batch batch(channel);
        for (Future<>& call : calls) {
          call = keyed ? stub.Echo(request, &reply, {.routing_key = keys[next_key++ % 1024]})
                       : stub.Echo(request, &reply);
        }
      }
      for (Future<>& call : calls) CountOutcome(call.Get(), report);
      report.elapsed = Clock::now() - begin;
    } while (report.elapsed < time || busy);
  }
}

absl::Status RestartEach(Servers& servers, ServerStarter start, const Channel& channel) {
  for (std::optional<ServerProcess>& server : servers) {
    const std::string address = server.value().address;
    kill(server->process.pid(), SIGTERM);
    while (server->process.ReadLine().has_value()) {
    }
    server.reset();
    absl::StatusOr<ServerProcess> started = start(address);
    if (!started.ok()) return started.status();
    server.emplace(*std::move(started));
    if (absl::Status ready = AwaitAllReady(channel); !ready.ok()) return ready;
  }
  return absl::OkStatus();
}

// Starts a call every millisecond, and reports each outcome with its call's planned start.
void RunAtFixedRate(const Channel& channel, const Order& order, const Load& load, Report& report,
                    absl::FunctionRef<void(Clock::time_point, const absl::Status&)> on_outcome) {
  const EchoRpc::Stub stub(channel);
  CompletionStream<Clock::time_point> calls;
  const Clock::time_point end = Clock::now() + load.duration();
  for (Clock::time_point next = Clock::now(); next < end || calls.size() > 0;) {
    for (; next <= Clock::now() && next < end; next += kGapBetweenCalls)
      calls.Add(stub.Stall(order), next);
    auto done = next < end ? calls.Take(absl::FromChrono(next - Clock::now())) : calls.Take();
    if (done.has_value()) on_outcome(done->tag, done->Get());
  }
  report.elapsed = load.duration();
}

void RunFreeze(const Channel& channel, pid_t server, const Load& load, Report& report) {
  kill(server, SIGSTOP);
  const Clock::time_point frozen = Clock::now();
  Clock::time_point last_failed = frozen;
  RunAtFixedRate(channel, {}, load, report,
                 [&](Clock::time_point start, const absl::Status& status) {
                   if (!absl::IsDeadlineExceeded(status)) return CountOutcome(status, report);
                   last_failed = std::max(last_failed, start);
                 });
  report.latency.Add(last_failed - frozen);
}

void RunStall(const Channel& channel, pid_t server, const Load& load, Report& report) {
  Order order;
  order.set_number(server);
  RunAtFixedRate(channel, order, load, report,
                 [&](Clock::time_point start, const absl::Status& status) {
                   CountOutcome(status, report);
                   report.latency.Add(Clock::now() - start);
                 });
}

}  // namespace

absl::Status RunFleet(FleetScenario scenario, ServerStarter start, const std::string& any_port,
                      ChannelOptions options, const Load& load, std::optional<int> client_cpu,
                      Report& report) {
  Servers servers;
  std::string addresses;
  for (std::optional<ServerProcess>& server : servers) {
    absl::StatusOr<ServerProcess> started = start(any_port);
    if (!started.ok()) return started.status();
    addresses += (addresses.empty() ? "" : ",") + server.emplace(*std::move(started)).address;
  }
  options.balancing = Balancing::kRoundRobin;
  if (scenario == FleetScenario::kFreeze) options.default_timeout = kFreezeTimeout;
  if (scenario == FleetScenario::kHedge) options.retry.hedge_after = kHedgeAfter;
  const absl::StatusOr<Channel> channel = Channel::Connect(addresses, std::move(options));
  if (!channel.ok()) return channel.status();
  absl::Status status = AwaitAllReady(*channel);
  const std::optional<ConnectionInfo> connection = channel->connection();
  if (!status.ok() || !connection.has_value())
    return absl::UnavailableError("a server is not ready");
  report.transport = TransportName(connection->transport);
  report.size = load.size;
  report.depth = load.depth;

  const pid_t faulty = servers.front().value().process.pid();
  std::atomic<bool> restarting = scenario == FleetScenario::kRestart;
  absl::Status pinned;

  // A child inherits the CPUs of the thread that starts it, so another thread makes the calls.
  std::thread caller([&] {
    if (client_cpu.has_value()) pinned = PinTo(*client_cpu);
    if (scenario == FleetScenario::kFreeze) return RunFreeze(*channel, faulty, load, report);
    if (scenario == FleetScenario::kStall || scenario == FleetScenario::kHedge)
      return RunStall(*channel, faulty, load, report);
    RunRounds(*channel, load, scenario == FleetScenario::kKeyed, restarting, report);
  });
  if (restarting) status = RestartEach(servers, start, *channel);
  restarting = false;
  caller.join();
  status.Update(pinned);
  return status;
}

}  // namespace darpc::bench
