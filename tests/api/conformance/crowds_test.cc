// Many clients, connections or threads share a server's memory, a listener or a channel.

#include <mutex>
#include <new>
#include <thread>

#include "darpc/statistics.h"
#include "tests/support/bytes.h"
#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

class Crowds : public NetworkTest {
 protected:
  // Each of `clients` sends `calls_each` requests of `size` bytes, which together exceed the
  // budget. The test answers only what it must to make room.
  void ExpectHeldBackAndThenServed(int clients, int calls_each, size_t size) {
    Serve();
    const Channel light = Must(Connect());
    const Note request = Numbered(1, Pattern(size));
    std::vector<Future<Note>> calls;
    for (int client = 0; client < clients; ++client) {
      const ProbeRpc::Stub stub(Must(Connect()));
      for (int i = 0; i < calls_each; ++i) calls.push_back(stub.Hold(request));
    }
    const auto budget = static_cast<uint64_t>(*server_options_.memory_budget);
    ASSERT_TRUE(Eventually([&] { return server_->statistics().memory_used() >= budget / 3; }));
    EXPECT_TRUE(Echoes(light));
    for (size_t left = calls.size(); left > 0; --left) {
      HeldCall held = service_.TakeHeld();
      ASSERT_TRUE(held.responder);
      ASSERT_LE(service_.held() * size, budget);
      held.responder.Finish(absl::AbortedError("served"));
    }
    for (Future<Note>& call : calls) ASSERT_TRUE(Is(call.Get(), Code::kAborted, "served"));
    EXPECT_TRUE(Eventually([&] { return server_->statistics().memory_used() == 0; }));
  }
};
DARPC_INSTANTIATE(Crowds, AlsoGrpc(Networks()));

TEST_P(Crowds, LargeRequestsWaitForTheServersMemory) {
  server_options_.memory_budget = 2 << 20;
  ExpectHeldBackAndThenServed(/*clients=*/4, /*calls_each=*/3, /*size=*/300'000);
}

TEST_P(Crowds, SmallRequestsWaitForTheServersMemory) {
  server_options_.memory_budget = 2 << 20;
  server_options_.link.receive_queue_depth = 8;  // So little is on its way when a client is paused.
  ExpectHeldBackAndThenServed(/*clients=*/4, /*calls_each=*/250, /*size=*/3000);
}

TEST_P(Crowds, OneClientGetsOnlyPartOfTheServersMemory) {
  server_options_.memory_budget = 4 << 20;
  Start();
  const Note request = Numbered(1, Pattern(300'000));
  std::vector<Future<Note>> greedy(16);
  for (Future<Note>& call : greedy) call = stub_->Hold(request);
  ASSERT_TRUE(Eventually([&] { return service_.held() >= 5; }));
  EXPECT_TRUE(IsOk(ProbeRpc::Stub(Must(Connect())).Echo(request).Get()));
  EXPECT_LE(service_.held(), 6);
}

TEST_P(Crowds, MessageLargerThanTheBudgetPassesOnAnIdleServer) {
  server_options_.memory_budget = 1 << 20;
  Start();
  const Note request = Numbered(1, Pattern(1'200'000));
  EXPECT_TRUE(Must(stub_->Echo(request).Get()).data() == request.data());
}

TEST_P(Crowds, LargeRepliesBeyondTheQuotaAllArrive) {
  server_options_.max_unfinished_bytes = 64 << 10;
  Start();
  service_.SetScript([](Context&, const Note&, Note& reply) {
    reply.set_data(Pattern(40 << 10));
    return absl::OkStatus();
  });
  const Batch batch(*channel_);  // The fixture's liveness checks are too rare to end a stall.
  std::vector<Future<Note>> calls(8);
  for (Future<Note>& call : calls) call = stub_->Script({});
  for (Future<Note>& call : calls) EXPECT_TRUE(IsOk(call.Get()));
  EXPECT_EQ(server_->statistics().connections(0).queue_depth(), 0);
}

TEST_P(Crowds, FailedAllocationInAHandlerIsResourceExhausted) {
  Start();
  service_.SetScript([](Context&, const Note&, Note&) -> absl::Status { throw std::bad_alloc(); });
  EXPECT_TRUE(Is(stub_->Script({}).Get(), Code::kResourceExhausted, "ran out of memory"));
  EXPECT_TRUE(Echoes(*channel_));
}

TEST_P(Crowds, MoreLazyChannelsThanTheBacklogAllGetIn) {
  server_options_.backlog = 20;
  Serve();
  channel_options_.lazy = true;
  std::vector<Future<Note>> calls(60);
  for (Future<Note>& call : calls) call = ProbeRpc::Stub(Must(Connect())).Echo({});
  for (Future<Note>& call : calls) ASSERT_TRUE(IsOk(call.Get()));
}

TEST_P(Crowds, GetNeitherRunsNorWaitsForACallbackThatNeedsItsCallersLock) {
  Start();
  std::mutex mutex;
  Signal in_callback;
  Signal finished;
  std::unique_lock lock(mutex);
  stub_->Hold({}).Then([&, caller = std::this_thread::get_id()](const absl::StatusOr<Note>&) {
    in_callback.Raise();
    ASSERT_NE(std::this_thread::get_id(), caller);
    {
      const std::lock_guard needed(mutex);
    }
    finished.Raise();
  });
  Future<Note> own = stub_->Hold({});
  const std::jthread answerer([&] {
    HeldCall first = service_.TakeHeld();
    HeldCall second = service_.TakeHeld();
    first.Answer();
    EXPECT_TRUE(in_callback.Await());
    second.Answer();
  });
  EXPECT_TRUE(IsOk(own.Get()));
  EXPECT_TRUE(Echoes(*channel_));
  lock.unlock();
  EXPECT_TRUE(finished.Await());
}

}  // namespace
}  // namespace darpc::test
