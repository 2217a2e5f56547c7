// Handlers that are coroutines, that use a worker pool, and that call other servers.

#include <stdexcept>
#include <thread>

#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

// A service whose one method is a coroutine, and nothing in its .proto says so.
class Relay final : public OtherRpc::Service {
 public:
  using Work = std::function<Future<>(Context&, const Note&, Note&)>;

  absl::Status Next(Context& context, const Note& request, Note& reply) override {
    const std::thread::id thread = std::this_thread::get_id();
    const absl::Status status = co_await work()(context, request, reply);
    EXPECT_EQ(std::this_thread::get_id(), thread);
    outcomes.Add(status);
    if (request.data() == "throw") throw std::runtime_error("after the wait");
    co_return status;
  }

  void SetWork(Work work) {
    const std::lock_guard lock(mutex_);
    work_ = std::move(work);
  }

  Record<absl::Status> outcomes;

 private:
  Work work() {
    const std::lock_guard lock(mutex_);
    return work_;
  }

  std::mutex mutex_;
  Work work_;
};

// `server_` is the back end, and `relay_` is served in front of it.
class HandlerForms : public NetworkTest {
 protected:
  void TearDown() override {
    service_.StopHolding();
    front_.reset();
    relay_.SetWork(nullptr);
    NetworkTest::TearDown();
  }

  OtherRpc::Stub StartRelay() {
    front_ = Must(Server::Start(GetParam().AddressOf(0), {&relay_}, server_options_));
    return RelayStub(0);
  }

  OtherRpc::Stub RelayStub(int core) const {
    ChannelOptions options = channel_options_;
    options.server_core = core;
    return OtherRpc::Stub(Must(Channel::Connect(front_->address(), options)));
  }

  // Has the relay pass each call on to the back end's Hold.
  Channel RelayToHold(ClientMode mode = ClientMode::kPerCore) {
    ChannelOptions options = channel_options_;
    options.mode = mode;
    options.poller = nullptr;
    const Channel back = Must(Channel::Connect(server_->address(), options));
    relay_.SetWork([stub = ProbeRpc::Stub(back)](Context& context, const Note& in, Note& out) {
      return stub.Hold(in, &out, {.parent = &context});
    });
    return back;
  }

  Relay relay_;
  std::optional<Server> front_;
};
DARPC_INSTANTIATE(HandlerForms, AlsoGrpc(Networks()));

TEST_P(HandlerForms, CoroutineAnswersWithOrWithoutSuspending) {
  const OtherRpc::Stub stub = StartRelay();
  relay_.SetWork([](Context& context, const Note& request, Note& reply) {
    reply = request;
    if (request.number() == 0) return ReadyFuture(absl::NotFoundError("at once"));
    return context.core().Sleep(absl::Milliseconds(1));
  });
  EXPECT_TRUE(Is(stub.Next(Numbered(0)).Get(), Code::kNotFound, "at once"));
  EXPECT_EQ(Must(stub.Next(Numbered(5)).Get()).number(), 5);

  const LogCapture log;
  EXPECT_TRUE(Is(stub.Next(Numbered(1, "throw")).Get(), Code::kInternal, "threw an exception"));
  EXPECT_TRUE(log.Has("after the wait"));
  EXPECT_TRUE(IsOk(stub.Next(Numbered(1)).Get()));
}

TEST_P(HandlerForms, AnsweringWithAnEmptyFutureFailsThatCallAlone) {
  service_.SetScript([](Context& context, const Note&, Note&) { return context.AnswerWith({}); });
  Start();
  EXPECT_TRUE(Is(stub_->Script({}).Get(), Code::kFailedPrecondition, "the future is empty"));
  EXPECT_TRUE(Echoes(*channel_));
}

TEST_P(HandlerForms, AnswerThatWasGivenOutrunsAClose) {
  const OtherRpc::Stub stub = StartRelay();
  relay_.SetWork([](Context& context, const Note&, Note&) {
    context.connection().Close(absl::AbortedError("that was all"));
    return ReadyFuture(absl::OkStatus());
  });
  EXPECT_TRUE(IsOk(stub.Next({}).Get()));

  Start();
  Future<Note> call = stub_->Hold({});
  HeldCall held = service_.TakeHeld();
  Connection& connection = held.context->connection();
  const auto answer_and_close = [&] {
    held.Answer();
    connection.Close(absl::AbortedError("that was all"));
  };
  EXPECT_TRUE(IsOk(connection.core().Run(answer_and_close).Get()));
  EXPECT_TRUE(IsOk(call.Get()));
}

TEST_P(HandlerForms, CallbackDestroysAServerWhoseHandlerNeedsThatCallbacksLoop) {
  server_options_.shutdown_grace = absl::ZeroDuration();
  Signal closed;
  Start();
  server_options_.hooks.close = [&](Connection&, const absl::Status&) { closed.Raise(); };
  const OtherRpc::Stub stub = StartRelay();
  relay_.SetWork([this](Context& context, const Note& in, Note& out) {
    return stub_->Hold(in, &out, {.parent = &context});
  });
  const Future<Note> call = stub.Next({});
  const HeldCall held = service_.TakeHeld();
  Signal destroyed;
  stub_->Echo({}).Then([&](const absl::StatusOr<Note>&) {
    front_.reset();
    destroyed.Raise();
  });
  EXPECT_TRUE(destroyed.Await());
  EXPECT_TRUE(closed.Await());
}

TEST_P(HandlerForms, CoroutineReturnsToItsCoreFromAPool) {
  const WorkerPool pool = Must(WorkerPool::Start());
  const OtherRpc::Stub stub = StartRelay();
  relay_.SetWork([&](Context& context, const Note&, Note& reply) {
    return pool.Run([&] { reply.set_number(context.core().IsCurrent() ? 0 : 1); });
  });
  EXPECT_EQ(Must(stub.Next({}).Get()).number(), 1);
}

TEST_P(HandlerForms, BlockedPoolLeavesTheCoreFreeRefusesPastItsBoundAndSkipsTheCancelled) {
  Signal release;
  std::atomic<int> worked = 0;
  const WorkerPool pool = Must(WorkerPool::Start({.threads = 1, .max_queued = 2}));
  Start();
  service_.SetScript([&](Context& context, const Note& request, Note& reply) {
    return pool.Answer(context, [&] {
      ++worked;
      reply = request;
      return release.Await() ? absl::OkStatus() : absl::AbortedError("never released");
    });
  });
  Future<Note> running = stub_->Script(Numbered(1));
  Future<Note> cancelled = stub_->Script(Numbered(2));
  Future<Note> waiting = stub_->Script(Numbered(3));
  EXPECT_TRUE(Is(stub_->Script({}).Get(), Code::kResourceExhausted, "the worker pool is full"));
  cancelled.Cancel();
  EXPECT_TRUE(Is(cancelled.Get(), Code::kCancelled));
  EXPECT_TRUE(Echoes(*channel_));

  release.Raise();
  EXPECT_EQ(Must(running.Get()).number(), 1);
  EXPECT_EQ(Must(waiting.Get()).number(), 3);
  EXPECT_EQ(worked, 2);
}

TEST_P(HandlerForms, EachCoreHasItsOwnConnectionForNestedCalls) {
  server_options_.threads = 2;
  Serve();
  const OtherRpc::Stub stubs[] = {StartRelay(), RelayStub(1)};
  RelayToHold();
  std::vector<uint64_t> connections;
  for (int i = 0; i < 4; ++i) {
    Future<Note> call = stubs[i % 2].Next(Numbered(i));
    HeldCall held = service_.TakeHeld();
    connections.push_back(held.context->connection().id());
    held.Answer();
    EXPECT_EQ(Must(call.Get()).number(), i);
  }
  EXPECT_NE(connections[0], connections[1]);
  EXPECT_EQ(connections[0], connections[2]);
  EXPECT_EQ(connections[1], connections[3]);
}

TEST_P(HandlerForms, NestedCallInheritsTheDeadlineAndTheCancel) {
  Serve();
  const OtherRpc::Stub stub = StartRelay();
  size_t round = 0;
  for (const ClientMode mode : {ClientMode::kPerCore, ClientMode::kShared, ClientMode::kActive}) {
    RelayToHold(mode);
    Future<Note> call = stub.Next({}, {.timeout = absl::Hours(1)});
    const HeldCall held = service_.TakeHeld();
    EXPECT_LE(held.context->time_left(), absl::Hours(1));
    EXPECT_GT(held.context->time_left(), absl::Minutes(50));

    call.Cancel();
    EXPECT_TRUE(Eventually([&] { return held.told_of_cancel->load(); }));
    EXPECT_TRUE(Is(relay_.outcomes.Await(round + 1).at(round), Code::kCancelled));
    ++round;
  }
}

TEST_P(HandlerForms, NestedCallFailsWhenTheBackEndGoesAndWorksWhenItIsBack) {
  service_.DropWhenCancelled();
  Serve();
  const OtherRpc::Stub stub = StartRelay();
  RelayToHold();
  Future<Note> call = stub.Next({});
  ASSERT_TRUE(Eventually([&] { return service_.held() == 1; }));
  Serve(StopServer());
  EXPECT_TRUE(Is(call.Get(), Code::kUnavailable));

  call = stub.Next(Numbered(2));
  service_.TakeHeld().Answer();
  EXPECT_EQ(Must(call.Get()).number(), 2);
}

TEST_P(HandlerForms, ClosingAPerCoreChannelEndsTheCallsOfItsCores) {
  Serve();
  const OtherRpc::Stub stub = StartRelay();
  const Channel back = RelayToHold();
  Future<Note> call = stub.Next({});
  const HeldCall held = service_.TakeHeld();
  back.Close();
  EXPECT_TRUE(Is(call.Get(), Code::kCancelled, "the channel was closed"));
  EXPECT_TRUE(Is(stub.Next({}).Get(), Code::kCancelled, "the channel was closed"));
}

TEST_P(HandlerForms, EndOfGraceWakesACoroutineThatWouldSleepForEver) {
  server_options_.shutdown_grace = absl::ZeroDuration();
  const OtherRpc::Stub stub = StartRelay();
  Signal asleep;
  relay_.SetWork([&](Context& context, const Note&, Note&) {
    asleep.Raise();
    return context.core().Sleep(absl::InfiniteDuration());
  });
  Future<Note> call = stub.Next({});
  ASSERT_TRUE(asleep.Await());
  front_.reset();
  EXPECT_TRUE(Is(relay_.outcomes.items().at(0), Code::kUnavailable, "stopping"));
  EXPECT_TRUE(Is(call.Get(), Code::kUnavailable));
}

}  // namespace
}  // namespace darpc::test
