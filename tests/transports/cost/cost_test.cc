// What a call costs in steady state, in counts that are the same on any machine.

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <functional>

#include "darpc/statistics.h"
#include "src/base/manager_thread.h"
#include "tests/support/network_test.h"
#include "tests/support/simnic/simnic.h"
#include "tests/support/simulated_network.h"
#include "tests/transports/cost/meters.h"

namespace darpc::test {
namespace {

constexpr int kDepth = 16;
constexpr int kWarmUp = 2048;  // Rounds of kDepth calls.
constexpr int kRounds = 500;

Network Shm() { return {.name = "Shm", .transport = Transport::kShm, .host = "127.0.0.1"}; }
Network Tcp() { return {.name = "Tcp", .transport = Transport::kTcp, .host = "127.0.0.1"}; }
Network Simulated() { return SimulatedNetwork(simnic::Profile::kMlx5); }

// A verbs connection takes more slots in a few steps, and the manager thread registers them. This
// makes sure that it has them all by the end of the warm-up.
void LetSlotsGrow(int round) {
  if (round < kWarmUp && round % 64 == 0) internal::ManagerThread::Get().RunAndWait([] {});
}

// Has a server's core make rounds of calls to itself. One thread is then both sides, so neither
// side is ever idle, however the machine schedules it.
class SelfCaller {
 public:
  // The calls of a round take turns among the stubs. `before_round` gets each round's number, and
  // last the number of rounds.
  SelfCaller(std::vector<ProbeRpc::Stub> stubs, std::function<void(int)> before_round)
      : stubs_(std::move(stubs)), before_round_(std::move(before_round)) {}

  void Run(const Core& core) {
    core.Post([this] { StartRound(); });
    EXPECT_TRUE(finished_.Await());
    EXPECT_EQ(right_, (kWarmUp + kRounds) * kDepth);
  }

 private:
  void StartRound() {
    LetSlotsGrow(round_);
    if (round_ == kWarmUp / 2) StopClock();
    before_round_(round_);
    if (round_++ == kWarmUp + kRounds) {
      ResumeClock();
      return finished_.Raise();
    }
    pending_ = kDepth;
    for (size_t turn = 0; Note & reply : replies_) {
      const ProbeRpc::Stub& stub = stubs_[turn++ % stubs_.size()];
      stub.Echo(request_, &reply).Then([this, &reply](const absl::Status& status) {
        right_ += status.ok() && reply.data() == request_.data() ? 1 : 0;
        if (--pending_ == 0) StartRound();
      });
    }
  }

  const std::vector<ProbeRpc::Stub> stubs_;
  const std::function<void(int)> before_round_;
  const Note request_ = Numbered(1, std::string(32, 'x'));
  std::array<Note, kDepth> replies_;
  int round_ = 0;
  int pending_ = 0;
  int right_ = 0;
  Signal finished_;
};

class Cost : public NetworkTest {
 protected:
  // Liveness checks and probes go by the clock, and have costs of their own.
  Cost() {
    server_options_.probe_interval = absl::Hours(1);
    channel_options_.liveness_timeout = absl::Hours(1);
  }

  // Returns by how much `count` grows over the rounds that follow the warm-up.
  uint64_t GrowthOnSelfCaller(const std::function<uint64_t()>& count) {
    uint64_t growth = 0;
    RunSelfCaller([&](int round) {
      if (round == kWarmUp || round == kWarmUp + kRounds) growth = count() - growth;
    });
    return growth;
  }

  void RunSelfCaller(std::function<void(int)> before_round) {
    channel_options_.mode = ClientMode::kPerCore;
    Start();
    std::vector<ProbeRpc::Stub> stubs = {*stub_};
    while (std::ssize(stubs) < connections_) stubs.emplace_back(Must(Connect()));
    SelfCaller(std::move(stubs), std::move(before_round)).Run(server_->cores()[0]);
  }

  // Sums over all of the server's connections.
  uint64_t GrowthOfTraffic(uint64_t (v1::Traffic::*count)() const) {
    return GrowthOnSelfCaller([&] {
      const v1::ServerStatistics statistics = server_->statistics();
      uint64_t sum = 0;
      for (const auto& connection : statistics.connections())
        sum += (connection.traffic().*count)();
      return sum;
    });
  }

  // Exits with 0, or is killed by the first system call after the warm-up.
  void RunSelfCallerWithoutTheKernel() {
    // Reading the clock is a system call only on a machine without a usable counter.
    std::vector<SystemCall> allowed = {SystemCall{SYS_exit_group}, SystemCall{SYS_clock_gettime}};
    if (GetParam().transport == Transport::kRdma) {  // The simulated NIC locks and allocates.
      allowed.insert(allowed.end(), {SystemCall{SYS_futex}, SystemCall{SYS_mprotect}});
    }
    RunSelfCaller([&](int round) {
      if (round == kWarmUp && !AllowOnly(allowed)) _exit(1);
      if (round == kWarmUp + kRounds) _exit(0);
    });
  }

  int connections_ = 1;
};
DARPC_INSTANTIATE(Cost, Networks());

TEST_P(Cost, CallsWithCallbacksAllocateNothingOnEitherSide) {
  EXPECT_EQ(GrowthOnSelfCaller(Allocations), 0);
}

TEST_P(Cost, BlockingAndBatchedCallsAllocateNothing) {
  channel_options_.poller = &poller_.emplace(Must(Poller::Create()));  // No other thread polls.
  Start();
  const Note request = Numbered(1, std::string(32, 'x'));
  std::array<Note, kDepth> replies;
  std::array<Future<>, kDepth> calls;
  uint64_t before = 0;
  for (int round = 0; round < kWarmUp + kRounds; ++round) {
    LetSlotsGrow(round);
    if (round == kWarmUp) before = Allocations();
    ASSERT_TRUE(stub_->Echo(request, replies.data(), {.timeout = absl::Minutes(1)}).Get().ok());
    const Batch batch(*channel_);
    for (int i = 0; i < kDepth; ++i) calls[i] = stub_->Echo(request, &replies[i]);
    for (Future<>& call : calls) ASSERT_TRUE(call.Get().ok());
  }
  EXPECT_EQ(Allocations() - before, 0);
}

TEST_P(Cost, AnAllocationInEachRoundIsSeen) {
  std::unique_ptr<int> kept;
  uint64_t before = 0;
  uint64_t after = 0;
  RunSelfCaller([&](int round) {
    (round <= kWarmUp ? before : after) = Allocations();
    kept = std::make_unique<int>(round);
  });
  EXPECT_EQ(after - before, kRounds);
}

TEST_P(Cost, BusySidesMakeNoSystemCall) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(RunSelfCallerWithoutTheKernel(), testing::ExitedWithCode(0), "");
}

TEST_P(Cost, TheAnswersOfARoundShareOneDoorbellForEachConnection) {
  connections_ = 2;
  EXPECT_EQ(GrowthOfTraffic(&v1::Traffic::doorbells), 2 * kRounds);
}

TEST_P(Cost, TheClientSendsOneSlotInARoundAndNoneForCredit) {
  EXPECT_EQ(GrowthOfTraffic(&v1::Traffic::slots_received), kRounds);
}

TEST_P(Cost, TheServerSendsOneSlotInARoundAndNoneForCredit) {
  EXPECT_EQ(GrowthOfTraffic(&v1::Traffic::slots_sent), kRounds);
}

class VerbsCost : public Cost {};
DARPC_INSTANTIATE(VerbsCost, std::vector({Simulated()}));

TEST_P(VerbsCost, ARoundOfCallsRingsOneDoorbellEachWayOnEachConnection) {
  connections_ = 2;
  EXPECT_EQ(GrowthOnSelfCaller([] { return simnic::GetCounters().post_send_calls; }), 4 * kRounds);
}

TEST_P(VerbsCost, OneSendInSixteenIsSignalledAlsoBeyondTheInlineSize) {
  const uint64_t signalled =
      GrowthOnSelfCaller([] { return simnic::GetCounters().signalled_sends; });
  EXPECT_LE(signalled, 2 * (kRounds / 16 + 1));  // Each side's count may start anywhere.
}

TEST_P(VerbsCost, ARoundOfCallsIsOneMessageEachWay) {
  EXPECT_EQ(GrowthOnSelfCaller([] { return simnic::GetCounters().sends; }), 2 * kRounds);
}

class TcpCost : public Cost {};
DARPC_INSTANTIATE(TcpCost, std::vector({Tcp()}));

TEST_P(TcpCost, ItsSystemCallsAreSeen) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(RunSelfCallerWithoutTheKernel(), testing::KilledBySignal(SIGSYS), "");
}

}  // namespace

std::vector<Network> Networks() { return {Shm(), Simulated()}; }

}  // namespace darpc::test
