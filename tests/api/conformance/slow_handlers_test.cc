// A server whose handlers take time stays alive, fair and responsive.

#include "tests/support/network_test.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "darpc/statistics.h"
#include "darpc/task.h"
#include "darpc/worker_pool.h"
#include "tests/support/bytes.h"

namespace darpc::test {
namespace {

class SlowHandlers : public NetworkTest {
 protected:
  // Keeps the core in a handler until `release_` is raised. Later calls of Script run `later`.
  Future<Note> Block(ProbeService::Handler later = nullptr) {
    constexpr uint64_t kBlocker = UINT64_MAX;
    service_.SetScript(
        [this, later = std::move(later)](Context& context, const Note& request, Note& reply) {
          if (request.number() != kBlocker) return later(context, request, reply);
          blocked_context_ = &context;
          entered_.Raise();
          return release_.Await() ? absl::OkStatus() : absl::AbortedError("never released");
        });
    Future<Note> call = stub_->Script(Numbered(kBlocker));
    EXPECT_TRUE(entered_.Await());
    return call;
  }

  [[nodiscard]] bool AwaitUnanswered(uint64_t count) const {
    return Eventually([&] {
      const v1::ServerStatistics statistics = server_->statistics();
      uint64_t sum = 0;
      for (const auto& connection : statistics.connections()) sum += connection.queue_depth();
      return sum == count;
    });
  }

  Signal entered_;
  Signal release_;
  Context* blocked_context_ = nullptr;
};
DARPC_INSTANTIATE(SlowHandlers, AlsoGrpc(Networks()));

TEST_P(SlowHandlers, OneThatOutlastsTheLivenessTimeoutFailsNoCall) {
  channel_options_.liveness_timeout = absl::Seconds(1);
  Start();
  const ProbeRpc::Stub other(Must(Connect()));
  Future<Note> blocker = Block();
  Future<Note> plain = other.Echo(Numbered(1));
  Future<Note> timed = other.Echo(Numbered(2), {.timeout = kWaitLimit});
  EXPECT_FALSE(plain.WaitFor(absl::Milliseconds(1200)));
  release_.Raise();
  EXPECT_TRUE(IsOk(blocker.Get()));
  EXPECT_EQ(Must(plain.Get()).number(), 1);
  EXPECT_EQ(Must(timed.Get()).number(), 2);
}

TEST_P(SlowHandlers, BacklogThatOutlastsTheLivenessTimeoutFailsNoCall) {
  constexpr int kClients = 5;
  constexpr int kCallsEach = 256;
  channel_options_.liveness_timeout = absl::Seconds(1);
  Serve();
  service_.SetScript([](Context&, const Note&, Note&) {
    absl::SleepFor(absl::Milliseconds(1));
    return absl::OkStatus();
  });
  std::vector<Future<Note>> calls;
  for (int client = 0; client < kClients; ++client) {
    const ProbeRpc::Stub stub(Must(Connect()));
    for (int i = 0; i < kCallsEach; ++i) calls.push_back(stub.Script({}));
  }
  for (Future<Note>& call : calls) ASSERT_TRUE(IsOk(call.Get()));
}

TEST_P(SlowHandlers, ReplyLeavesWhileTheNextHandlerOfItsBatchRuns) {
  constexpr uint64_t kCalls = 4;
  Start();
  std::atomic<uint64_t> replies = 0;
  service_.SetScript([&](Context&, const Note& request, Note&) {
    return Eventually([&] { return replies == request.number(); })
               ? absl::OkStatus()
               : absl::AbortedError("a reply was held back");
  });
  std::vector<Future<Note>> calls;
  {
    const Batch batch(*channel_);
    for (uint64_t i = 0; i < kCalls; ++i) calls.push_back(stub_->Script(Numbered(i)));
  }
  for (Future<Note>& call : calls) {
    EXPECT_TRUE(IsOk(call.Get()));
    ++replies;
  }
}

TEST_P(SlowHandlers, CallThatExpiresOrIsCancelledWhileItWaitsNeverStarts) {
  Start();
  const ProbeRpc::Stub other(Must(Connect()));
  Future<Note> blocker = Block();
  std::vector<Future<Note>> cancelled(100);
  for (Future<Note>& call : cancelled) call = other.Echo({});
  ASSERT_TRUE(AwaitUnanswered(1 + cancelled.size()));
  while (!cancelled.empty()) cancelled.pop_back();
  std::vector<Future<Note>> timed(100);
  for (Future<Note>& call : timed) call = other.Echo({}, {.timeout = absl::Milliseconds(50)});
  for (Future<Note>& call : timed) EXPECT_FALSE(call.Get().ok());
  Future<Note> last = other.Echo({});
  ASSERT_TRUE(AwaitUnanswered(2));
  release_.Raise();
  EXPECT_TRUE(IsOk(last.Get()));
  EXPECT_EQ(service_.runs(), 2);
}

TEST_P(SlowHandlers, BlockedHandlerLearnsOfACancel) {
  Start();
  Block().Cancel();
  EXPECT_TRUE(Eventually([this] { return blocked_context_->cancelled(); }));
  release_.Raise();
  EXPECT_TRUE(Echoes(*channel_));
}

TEST_P(SlowHandlers, QuietClientWaitsForAtMostOneTurnOfEachBusyClient) {
  constexpr int kBusy = 3;
  constexpr int kCallsEach = 50;
  Start();
  const ProbeRpc::Stub quiet(Must(Connect()));
  // Beyond 128 links, a core on shm stops polling those that are idle.
  std::vector<Channel> idle;
  while (GetParam().transport == Transport::kShm && idle.size() < 200)
    idle.push_back(Must(Connect()));
  std::vector<ProbeRpc::Stub> busy;
  while (busy.size() < kBusy) busy.emplace_back(Must(Connect()));
  Record<uint64_t> order;
  Future<Note> blocker = Block([&](Context&, const Note& request, Note&) {
    order.Add(request.number());
    absl::SleepFor(absl::Milliseconds(1));
    return absl::OkStatus();
  });
  std::vector<Future<Note>> calls(size_t{kBusy} * kCallsEach);
  for (size_t i = 0; i < calls.size(); ++i) calls[i] = busy[i % kBusy].Script(Numbered(0));
  ASSERT_TRUE(AwaitUnanswered(1 + calls.size()));
  calls.push_back(quiet.Script(Numbered(1)));
  ASSERT_TRUE(AwaitUnanswered(1 + calls.size()));
  release_.Raise();
  for (Future<Note>& call : calls) ASSERT_TRUE(IsOk(call.Get()));
  const std::vector<uint64_t> runs = order.items();
  EXPECT_LE(std::ranges::find(runs, 1) - runs.begin(), kBusy);
}

TEST_P(SlowHandlers, ConnectSucceedsMeanwhileIfThereIsNoHookToRun) {
  Start();
  Future<Note> blocker = Block();
  const absl::StatusOr<Channel> channel = Connect();
  release_.Raise();
  EXPECT_TRUE(IsOk(blocker.Get()));
  EXPECT_TRUE(Echoes(Must(channel)));
}

TEST_P(SlowHandlers, HookOfANewConnectionWaitsForTheCoreBeyondTheHandshakeTimeout) {
  std::atomic<int> opened = 0;
  server_options_.handshake_timeout = absl::Seconds(1);
  server_options_.hooks.open = [&](Connection&) { ++opened; };
  Start();
  Future<Note> blocker = Block();
  channel_options_.lazy = true;
  const Channel channel = Must(Connect());
  EXPECT_FALSE(channel.WaitForState(ChannelState::kUnavailable, absl::Milliseconds(1200)));
  EXPECT_EQ(opened, 1);
  release_.Raise();
  EXPECT_TRUE(Echoes(channel));
  EXPECT_EQ(opened, 2);
}

TEST_P(SlowHandlers, StuckCoreFailsItsCallsWithTheHandlersNameAndLaterRecovers) {
  const LogCapture log;
  server_options_.stuck_timeout = absl::Milliseconds(300);
  if (speaks_grpc()) channel_options_.retry.max_retries = 0;  // There a close is a go-away too.
  Start();
  const Batch batch(*channel_);
  service_.SetScript([this](Context&, const Note&, Note&) {
    return release_.Await() ? absl::OkStatus() : absl::AbortedError("never released");
  });
  Future<Note> stuck = stub_->Script({});
  Future<Note> waiting = stub_->Echo({});
  constexpr std::string_view kWhy = "darpc.test.Probe/Script has kept core 0 for over 300ms";
  const absl::Status of_stuck = stuck.Get().status();
  const absl::Status of_waiting = waiting.Get().status();
  EXPECT_TRUE(Is(of_stuck, Code::kUnavailable, kWhy));
  EXPECT_TRUE(MayHaveRun(of_stuck));
  EXPECT_TRUE(Is(of_waiting, Code::kUnavailable, kWhy));
  EXPECT_FALSE(MayHaveRun(of_waiting));
  EXPECT_TRUE(log.Has(kWhy));
  EXPECT_TRUE(Is(Connect(), Code::kUnavailable, "core 0 is stuck in darpc.test.Probe/Script"));
  release_.Raise();
  EXPECT_TRUE(channel_->WaitForState(ChannelState::kReady, kWaitLimit));
  EXPECT_TRUE(Echoes(*channel_));
  EXPECT_EQ(service_.runs(), 2);
}

Task<> BlockLater(Core core, const Signal& release) {
  Future<> pause = core.Sleep(absl::Milliseconds(1));
  const absl::Status status = co_await pause;
  co_return release.Await() ? status : absl::AbortedError("never released");
}

TEST_P(SlowHandlers, StuckCoroutineIsNamedByItsMethod) {
  const LogCapture log;
  server_options_.stuck_timeout = absl::Milliseconds(300);
  channel_options_.retry.max_retries = 0;
  Start();
  service_.SetScript([this](Context& context, const Note&, Note&) {
    return context.AnswerWith(BlockLater(context.core(), release_));
  });
  EXPECT_TRUE(Is(stub_->Script({}).Get(), Code::kUnavailable, "Probe/Script has kept core 0"));
  release_.Raise();
  server_.reset();
}

TEST_P(SlowHandlers, WorkerPoolShedsOnceACallHasExpiredInItsQueue) {
  Start();
  const WorkerPool pool = Must(WorkerPool::Start({.threads = 1}));
  Future<bool> occupant = pool.Run([this] { return release_.Await(); });
  Record<uint64_t> worked;
  Context* expiring = nullptr;
  std::atomic<int> queued = 0;
  service_.SetScript([&](Context& context, const Note& request, Note&) {
    if (request.number() == 0) expiring = &context;
    const absl::Status status = pool.Answer(context, [&] {
      worked.Add(request.number());
      absl::SleepFor(absl::Milliseconds(20));
      return absl::OkStatus();
    });
    ++queued;
    return status;
  });
  std::vector<Future<Note>> calls;
  calls.push_back(stub_->Script(Numbered(0), {.timeout = absl::Milliseconds(500)}));
  for (uint64_t i = 1; i <= 100; ++i)
    calls.push_back(stub_->Script(Numbered(i), {.timeout = kWaitLimit}));
  ASSERT_TRUE(
      Eventually([&] { return queued == 101 && expiring->time_left() == absl::ZeroDuration(); }));
  release_.Raise();
  ASSERT_TRUE(Eventually([&] { return worked.items().size() >= 10; }));

  // Ninety calls of 20 ms are ahead of this call.
  EXPECT_TRUE(IsShed(stub_->Script(Numbered(101), {.timeout = absl::Milliseconds(700)}).Get()));
  EXPECT_EQ(worked.items().front(), 1);
  calls.clear();
  EXPECT_TRUE(AwaitUnanswered(0));
}

// The watchdog and the handler take turns at the Loop's state, which the sanitizers check.
TEST_P(SlowHandlers, OneThatBlocksAgainAndAgainMayUseTheLibraryInBetween) {
  Start();
  channel_options_.mode = ClientMode::kPerCore;
  const ProbeRpc::Stub nested(Must(Connect()));
  std::atomic<int> answered = 0;
  constexpr int kNested = 100;
  service_.SetScript([&](Context& context, const Note&, Note&) {
    for (int i = 0; i < kNested; ++i) {
      nested.Echo(Numbered(i)).Then([&](const absl::StatusOr<Note>& reply) {
        answered += reply.ok() ? 1 : 0;
      });
      context.core().Sleep(absl::Milliseconds(1)).Detach();
      absl::SleepFor(absl::Milliseconds(1));
    }
    return absl::OkStatus();
  });
  EXPECT_TRUE(IsOk(stub_->Script({}).Get()));
  EXPECT_TRUE(Eventually([&] { return answered == kNested; }));
}

bool HasWorkerThread() {
  const std::filesystem::directory_iterator threads("/proc/self/task");
  return std::any_of(begin(threads), end(threads), [](const std::filesystem::path& thread) {
    std::string name;
    std::ifstream(thread / "comm") >> name;
    return name == "darpc-worker";
  });
}

// The workers start at their first use. On the core, the work would keep pings from being answered.
TEST_P(SlowHandlers, HugeRequestIsParsedByAWorkerEvenForALoneConnection) {
  Start();
  service_.SetScript([](Context&, const Note&, Note&) { return absl::OkStatus(); });
  EXPECT_TRUE(IsOk(stub_->Script(Numbered(1, std::string((1 << 20) + 1, 'x'))).Get()));
  ASSERT_TRUE(Eventually([] { return !HasWorkerThread(); }));
  EXPECT_TRUE(IsOk(stub_->Script(Numbered(1, std::string((8 << 20) + 1, 'x'))).Get()));
  EXPECT_TRUE(HasWorkerThread());
}

TEST_P(SlowHandlers, HugeMessagesOfAConnectionKeepTheirOrderBesideAnotherClient) {
  if (speaks_grpc()) GTEST_SKIP() << "HTTP/2 sends the requests side by side";
  Start();
  const Channel other = Must(Connect());
  const std::string data = Pattern((1 << 20) + 1);
  Record<uint64_t> order;
  service_.SetScript([&](Context&, const Note& request, Note& reply) {
    order.Add(request.number());
    reply = request;
    return absl::OkStatus();
  });
  std::vector<Future<Note>> calls(3);
  for (size_t i = 0; i < calls.size(); ++i) calls[i] = stub_->Script(Numbered(i, data));
  EXPECT_TRUE(Echoes(other));
  for (Future<Note>& call : calls) EXPECT_TRUE(Must(call.Get()).data() == data);
  EXPECT_EQ(order.items(), (std::vector<uint64_t>{0, 1, 2}));
  EXPECT_TRUE(HasWorkerThread());
}

}  // namespace
}  // namespace darpc::test
