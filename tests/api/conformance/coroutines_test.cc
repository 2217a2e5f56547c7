// Coroutines that call.

#include <atomic>
#include <thread>

#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

class Coroutines : public NetworkTest {};
DARPC_INSTANTIATE(Coroutines, NetworksWithEveryClient());

TEST_P(Coroutines, AwaitCallsInTurnWithInlineOptions) {
  Start();
  const auto count = [](ProbeRpc::Stub stub) -> Task<uint64_t> {
    const Metadata metadata = {{"long enough to be on the heap", "and freed twice if copied"}};
    Note note;
    for (int i = 0; i < 50; ++i) {
      const absl::StatusOr<Note> echo =
          co_await stub.Echo(Numbered(note.number() + 1, std::string(40, 'x')),
                             {.timeout = kWaitLimit, .metadata = &metadata});
      if (!echo.ok()) co_return echo.status();
      const absl::Status status = co_await stub.Echo(*echo, &note, {.timeout = kWaitLimit});
      if (!status.ok()) co_return status;
    }
    co_return note.number();
  };
  EXPECT_EQ(Must(count(*stub_).Get()), 50);
}

// The background thread may take the Loop first, but not every time.
TEST_P(Coroutines, ThreadThatWaitsForATaskPollsForItsCalls) {
  if (GetParam().client == Client::kActive) GTEST_SKIP() << "callers never poll";
  Start();
  const auto resumer = [](ProbeRpc::Stub stub, const std::atomic<bool>& waiting) -> Task<bool> {
    const std::thread::id caller = std::this_thread::get_id();
    const absl::StatusOr<Note> reply = co_await stub.Echo({});
    co_return reply.ok() && waiting&& std::this_thread::get_id() == caller;
  };
  EXPECT_TRUE(Eventually([&] {
    std::atomic<bool> waiting = false;
    Task<bool> task = resumer(*stub_, waiting);
    waiting = true;
    return Must(task.Get());
  }));
}

TEST_P(Coroutines, DeadlineEndsAnAwaitThatNobodyWaitsFor) {
  Start();
  Record<absl::Status> outcomes;
  [](ProbeRpc::Stub stub, Record<absl::Status>& into) -> Task<> {
    into.Add((co_await stub.Hold({}, {.timeout = absl::Milliseconds(5)})).status());
    co_return absl::OkStatus();
  }(*stub_, outcomes)
                                                             .Detach();
  EXPECT_TRUE(Is(outcomes.Await(1).at(0), Code::kDeadlineExceeded));
}

TEST_P(Coroutines, FanOutInABatchAndWaitForAll) {
  Start();
  const auto fan_out = [](Channel channel) -> Task<std::vector<Note>> {
    const Batch batch(channel);
    std::vector<Future<Note>> calls(20);
    for (size_t i = 0; i < calls.size(); ++i) calls[i] = ProbeRpc::Stub(channel).Echo(Numbered(i));
    co_return co_await WhenAll(std::move(calls));
  };
  Task<std::vector<Note>> task = fan_out(*channel_);
  EXPECT_TRUE(Eventually([&] { return service_.runs() == 20; }));
  const std::vector<Note> notes = Must(task.Get());
  ASSERT_EQ(notes.size(), 20);
  for (size_t i = 0; i < notes.size(); ++i) EXPECT_EQ(notes[i].number(), i);
}

TEST_P(Coroutines, AnyAcrossChannelsTakesTheFastestAndTheLoserIsCancelled) {
  Start();
  Future<Note> slow = stub_->Hold(Numbered(1));
  const HeldCall held = service_.TakeHeld();
  const auto hedge = [](Future<Note> first, ProbeRpc::Stub second) -> Task<Note> {
    absl::StatusOr<First<Note>> any = co_await WhenAny(std::move(first), second.Echo(Numbered(2)));
    co_return any->result;
  };
  EXPECT_EQ(Must(hedge(std::move(slow), ProbeRpc::Stub(Must(Connect()))).Get()).number(), 2);
  EXPECT_TRUE(Eventually([&] { return held.told_of_cancel->load(); }));
}

TEST_P(Coroutines, DroppedTaskCancelsItsCall) {
  Start();
  Task<Note> task = [](ProbeRpc::Stub stub) -> Task<Note> {
    co_return co_await stub.Hold({});
  }(*stub_);
  const HeldCall held = service_.TakeHeld();
  task = {};
  EXPECT_TRUE(Eventually([&] { return held.told_of_cancel->load(); }));
}

TEST_P(Coroutines, EightThreadsShareAChannelInEveryWayOfWaiting) {
  constexpr int kRounds = 40;
  channel_options_.queue_depth = 8;
  Start();
  const auto twice = [](ProbeRpc::Stub stub, uint64_t number) -> Task<Note> {
    const absl::StatusOr<Note> first = co_await stub.Echo(Numbered(number));
    if (!first.ok()) co_return first.status();
    co_return co_await stub.Echo(*first);
  };
  CompletionStream<> stream;
  const auto work = [&](uint64_t first) {
    for (uint64_t n = first; n < first + kRounds; ++n) {
      stream.Add(stub_->Echo(Numbered(n)), n);
      static_cast<void>(twice(*stub_, n));
      const auto [plain, awaited] = Must(WhenAll(stub_->Echo(Numbered(n)), twice(*stub_, n)).Get());
      EXPECT_EQ(plain.number(), n);
      EXPECT_EQ(awaited.number(), n);
      auto done = stream.Take(kWaitLimit).value();
      EXPECT_EQ(Must(done.Get<Note>()).number(), done.tag);
      EXPECT_TRUE(Echoes(*channel_, n));
    }
  };
  std::vector<std::jthread> threads(8);
  for (size_t i = 0; i < threads.size(); ++i) threads[i] = std::jthread(work, i * kRounds);
}

}  // namespace
}  // namespace darpc::test
