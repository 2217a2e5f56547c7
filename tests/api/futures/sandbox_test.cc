// darpc::testing::Sandbox, as a user's test would use it.

#include <thread>

#include "darpc/testing.h"
#include "tests/support/checks.h"
#include "tests/support/probe_service.h"

namespace darpc::test {
namespace {

class InSandbox : public ::testing::Test {
 protected:
  ~InSandbox() override { service_.StopHolding(); }

  ProbeService service_;
  ProbeService backend_;
  darpc::testing::Sandbox sandbox_;
  const ProbeRpc::Stub stub_{Must(sandbox_.ServeAndConnect({&service_}))};
};

TEST_F(InSandbox, HandlerRunsOnTheTestsThreadWhileItWaits) {
  service_.SetScript([test = std::this_thread::get_id()](Context&, const Note&, Note& reply) {
    reply.set_number(std::this_thread::get_id() == test ? 1 : 0);
    return absl::OkStatus();
  });
  Future<Note> call = stub_.Script({});
  EXPECT_EQ(service_.runs(), 0);
  EXPECT_EQ(Must(call.Get()).number(), 1);
}

TEST_F(InSandbox, DeadlineGoesByTheManualClockToTheNanosecond) {
  Future<Note> call = stub_.Hold({}, {.timeout = absl::Hours(5)});
  sandbox_.Advance(absl::Hours(5) - absl::Nanoseconds(1));
  const HeldCall held = service_.TakeHeld();
  EXPECT_EQ(held.context->time_left(), absl::Nanoseconds(1));
  EXPECT_FALSE(call.Ready());
  sandbox_.Advance(absl::Nanoseconds(1));
  EXPECT_TRUE(Is(call.Get(), Code::kDeadlineExceeded));
  EXPECT_TRUE(*held.told_of_cancel);
}

TEST_F(InSandbox, DroppedRequestNeverRunsAndHarmsNoOtherCall) {
  sandbox_.DropNextRequest();
  const Metadata metadata = {{"lost", "too"}};
  Future<Note> lost = stub_.Echo({}, {.timeout = absl::Seconds(1), .metadata = &metadata});
  EXPECT_EQ(Must(stub_.Echo(Numbered(2)).Get()).number(), 2);
  sandbox_.Advance(absl::Seconds(1));
  EXPECT_TRUE(Is(lost.Get(), Code::kDeadlineExceeded));
  EXPECT_EQ(service_.runs(), 1);
}

TEST_F(InSandbox, DroppedReplyHasRun) {
  sandbox_.DropNextReply();
  Future<Note> lost = stub_.Echo({}, {.timeout = absl::Seconds(1)});
  sandbox_.Advance(absl::Seconds(1));
  const absl::Status status = lost.Get().status();
  EXPECT_TRUE(Is(status, Code::kDeadlineExceeded));
  EXPECT_TRUE(MayHaveRun(status));
  EXPECT_EQ(service_.runs(), 1);
  EXPECT_TRUE(IsOk(stub_.Echo({}).Get()));
}

TEST_F(InSandbox, CoroutineSleepsAndCallsAnotherServer) {
  const ProbeRpc::Stub backend(Must(sandbox_.ServeAndConnect({&backend_})));
  service_.SetScript([&](Context& context, const Note& request, Note& reply) -> absl::Status {
    return context.AnswerWith(
        [](const Core& core, const ProbeRpc::Stub& next, const Note& note, Note& into) -> Task<> {
          static_cast<void>(co_await core.Sleep(absl::Minutes(1)));
          co_return co_await next.Echo(note, &into);
        }(context.core(), backend, request, reply));
  });
  Future<Note> call = stub_.Script(Numbered(3));
  sandbox_.Advance(absl::Seconds(59));
  EXPECT_EQ(backend_.runs(), 0);
  sandbox_.Advance(absl::Seconds(1));
  EXPECT_EQ(Must(call.Get()).number(), 3);
}

TEST_F(InSandbox, HooksAndCoresWorkAsOnANetwork) {
  const auto accept = [](Connection& connection) {
    if (connection.greeting() != "friend") return absl::PermissionDeniedError("who are you?");
    return connection.ChooseCore(2);
  };
  const std::string address =
      Must(sandbox_.Serve({&backend_}, {.threads = 4, .hooks = {.accept = accept}}));
  EXPECT_TRUE(Is(sandbox_.Connect(address), Code::kPermissionDenied, "who are you?"));
  const ConnectionInfo info = *Must(sandbox_.Connect(address, {.greeting = "friend"})).connection();
  EXPECT_EQ(info.server_core, 2);
  EXPECT_EQ(info.server_cores, 4);
  EXPECT_TRUE(Is(sandbox_.Connect("127.0.0.1:1"), Code::kInvalidArgument, "Sandbox::Serve"));
}

TEST_F(InSandbox, OnlyOneCoreIsCurrentEvenAfterAWait) {
  backend_.SetScript([](Context& context, const Note&, Note& reply) {
    const auto note = [&] {
      for (const Core& core : context.cores())
        reply.mutable_data()->push_back(core.IsCurrent() ? 'x' : '.');
    };
    note();
    return context.AnswerWith([](const Core& other, auto look) -> Task<> {
      const absl::Status status = co_await other.Run(look);
      look();
      co_return status;
    }(context.cores()[2], note));
  });
  const std::string address = Must(sandbox_.Serve({&backend_}, {.threads = 3}));
  const ProbeRpc::Stub stub(Must(sandbox_.Connect(address, {.server_core = 0})));
  EXPECT_EQ(Must(stub.Script({}).Get()).data(),
            "x.."
            "..x"
            "x..");
}

TEST_F(InSandbox, PoolsThreadWakesTheTestAndAttachmentsArrive) {
  const WorkerPool pool = Must(WorkerPool::Start());
  service_.SetScript([&](Context& context, const Note&, Note&) {
    return pool.Answer(context, [&] {
      absl::SleepFor(absl::Milliseconds(5));
      return context.attachments()[0].Write(1, Buffer::FromString("in")).Get();
    });
  });
  const Attachment sink = {Buffer::FromString("...."), Access::kWrite};
  EXPECT_TRUE(IsOk(stub_.Script({}, {.attachments = {&sink, 1}}).Get()));
  EXPECT_EQ(sink.buffer.text(), ".in.");
}

TEST(Sandbox, EndCancelsWhatIsInFlightAndFuturesOutliveIt) {
  ProbeService service;
  service.DropWhenCancelled();
  Future<Note> call;
  {
    darpc::testing::Sandbox sandbox;
    call = ProbeRpc::Stub(Must(sandbox.ServeAndConnect({&service}))).Hold({});
    sandbox.Settle();
    EXPECT_EQ(service.held(), 1);
  }
  EXPECT_EQ(service.held(), 0);
  EXPECT_FALSE(call.Get().ok());
}

}  // namespace
}  // namespace darpc::test
