// darpc-bench-simulated: the echo at depth 64 over the verbs transport and the simulated NIC, with
// client and server as threads of one process. It prints the JSON of darpc-bench.

#include <sched.h>

#include <iostream>
#include <memory>
#include <string>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "bench/channels.h"
#include "bench/child.h"
#include "bench/echo_service.h"
#include "bench/load.h"
#include "bench/simulated/counting.h"
#include "darpc/pinned_memory.h"
#include "tests/support/simnic/nic.h"

namespace darpc::simnic {
namespace {

decltype(ibv_context_ops::poll_cq) plain_poll = nullptr;

int PollOrYield(ibv_cq* cq, int most, ibv_wc* completions) {
  const int found = plain_poll(cq, most, completions);
  if (found == 0) sched_yield();
  return found;
}

// Valgrind runs one thread at a time, so a side with nothing to do would spin for its whole time
// slice, and that would be counted. This makes a thread yield at the first empty poll.
void YieldOnEmptyPolls() {
  const auto lock = Lock();
  plain_poll = std::exchange(devices().front().ops.poll_cq, PollOrYield);
}

}  // namespace
}  // namespace darpc::simnic

namespace darpc::bench {
namespace {

constexpr std::string_view kUsage =
    "usage: darpc-bench-simulated count SECONDS CPU\n"
    "       darpc-bench-simulated rate SECONDS CLIENT_CPU SERVER_CPU IDLE_CONNECTIONS\n"
    "The first is for callgrind: the two sides take turns.\n";

struct Plan {
  bool counting = false;
  Load load = {.depth = 64};
  int client_cpu = 0;
  int server_cpu = 0;
  int idle = 0;
};

bool Parse(const std::vector<std::string>& words, Plan& plan) {
  plan.counting = words.size() == 3 && words[0] == "count";
  if (!plan.counting && (words.size() != 5 || words[0] != "rate")) return false;
  return absl::SimpleAtod(words[1], &plan.load.seconds) && plan.load.seconds > 0 &&
         absl::SimpleAtoi(words[2], &plan.client_cpu) &&
         absl::SimpleAtoi(words[plan.counting ? 2 : 3], &plan.server_cpu) &&
         (plan.counting || absl::SimpleAtoi(words[4], &plan.idle));
}

absl::Status Run(const Plan& plan, Report& report) {
  simnic::Reset(simnic::Profile::kMlx5);
  SetPinnedMemoryBudget(size_t{1} << 30);  // The host's locked-memory limit does not apply.
  EchoService service;
  const absl::StatusOr<Server> server =
      Server::Start(absl::StrCat("rdma://", simnic::kDevice0Address, ":0"), {&service},
                    {.cores = {plan.server_cpu}});
  if (!server.ok()) return server.status();
  if (absl::Status pinned = PinTo(plan.client_cpu); !pinned.ok()) return pinned;
  if (plan.counting) {
    simnic::YieldOnEmptyPolls();
    server->cores().front().Post(SlowDownClock);
    SlowDownClock();
  }
  const absl::StatusOr<std::vector<Channel>> idle = OpenChannels(server->address(), {}, plan.idle);
  if (!idle.ok()) return idle.status();
  const absl::StatusOr<std::vector<Channel>> busy = OpenChannels(server->address(), {}, 1);
  if (!busy.ok()) return busy.status();

  report.transport = "simulated rdma";
  report.size = plan.load.size;
  report.depth = plan.load.depth;
  Load load = plan.load;
  if (plan.counting) load.seconds /= kCallgrindSlowdown;
  RunLoad(*busy, load, report, DarpcBenchBegin);
  DarpcBenchEnd();
  if (!simnic::Violations().empty()) return absl::InternalError("a rule of the NIC was broken");
  return report.errors > 0 ? report.first_error : CheckStillOpen(*idle);
}

}  // namespace
}  // namespace darpc::bench

int main(int argc, char** argv) {
  namespace bench = darpc::bench;
  bench::Plan plan;
  if (!bench::Parse({argv + 1, argv + argc}, plan)) {
    std::cerr << bench::kUsage;
    return 2;
  }
  const auto report = std::make_unique<bench::Report>();
  if (const absl::Status status = bench::Run(plan, *report); !status.ok()) {
    std::cerr << "darpc-bench-simulated: " << status.message() << '\n';
    return 1;
  }
  std::cout << ToJson(*report);
  return 0;
}
