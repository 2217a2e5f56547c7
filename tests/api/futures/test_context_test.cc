// darpc::testing::TestContext with each form of handler.

#include "darpc/testing.h"
#include "tests/support/checks.h"
#include "tests/support/probe_service.h"

namespace darpc::test {
namespace {

using darpc::testing::TestContext;

class Sleeper final : public OtherRpc::Service {
 public:
  absl::Status Next(Context& context, const Note& request, Note& reply) override {
    const absl::Status slept = co_await context.core().Sleep(absl::Seconds(10));
    reply.set_number(request.number() + 1);
    co_return slept;
  }
};

class WithTestContext : public ::testing::Test {
 protected:
  ProbeService service_;
  const Note request_ = Numbered(1);
  Note reply_;
};

TEST(State, HasOnePlaceForEachType) {
  TestContext context;
  context.EmplaceState<int>(1);
  context.EmplaceState<std::string>("kept");
  const int& later = context.EmplaceState<int>(2);
  EXPECT_EQ(context.state<int>(), &later);
  EXPECT_EQ(*context.state<std::string>(), "kept");
  EXPECT_EQ(context.state<double>(), nullptr);
}

TEST_F(WithTestContext, HandlerSeesTheCallThatTheTestDescribes) {
  const TestContext context({.metadata = {{"user", "ada"}},
                             .timeout = absl::Seconds(3),
                             .greeting = "hello",
                             .core = 1,
                             .cores = 4});
  EXPECT_EQ(context.metadata().Find("user"), "ada");
  EXPECT_EQ(context.time_left(), absl::Seconds(3));
  EXPECT_EQ(context.connection().greeting(), "hello");
  EXPECT_EQ(context.core().index(), 1);
  EXPECT_EQ(context.cores().size(), 4);
  EXPECT_TRUE(context.core().IsCurrent());
  EXPECT_FALSE(context.cores()[0].IsCurrent());
  context.connection().Close(absl::AbortedError("enough"));
  EXPECT_TRUE(Is(context.close_reason(), Code::kAborted, "enough"));
}

TEST_F(WithTestContext, AnswerAtOnceIsReady) {
  TestContext context;
  EXPECT_TRUE(IsOk(context.Outcome(service_.Echo(context, request_, reply_)).Get()));
  EXPECT_EQ(reply_.number(), 1);
}

TEST_F(WithTestContext, DeferredHandlerIsCancelledByItsDeadlineAndStillAnswers) {
  TestContext context({.timeout = absl::Seconds(1)});
  Future<> outcome = context.Outcome(service_.Hold(context, request_, reply_));
  HeldCall held = service_.TakeHeld();
  EXPECT_FALSE(context.cancelled());
  context.sandbox().Advance(absl::Seconds(1));
  EXPECT_TRUE(*held.told_of_cancel);
  EXPECT_FALSE(outcome.Ready());
  held.responder.Finish(absl::AbortedError("late"));
  EXPECT_TRUE(Is(outcome.Get(), Code::kAborted, "late"));
}

TEST_F(WithTestContext, DroppedResponderGivesInternal) {
  TestContext context;
  service_.StopHolding();
  EXPECT_TRUE(Is(context.Outcome(service_.Hold(context, request_, reply_)).Get(), Code::kInternal));
}

TEST_F(WithTestContext, ErrorOfAHandlerThatDropsItsResponderIsTheAnswer) {
  TestContext context;
  static_cast<void>(context.Defer());
  EXPECT_TRUE(Is(context.Outcome(absl::NotFoundError("")).Get(), Code::kNotFound));
}

TEST_F(WithTestContext, AttachmentsKeepTheirBoundsAndRights) {
  const Buffer memory = Buffer::FromString("abcd");
  const TestContext context({.attachments = {{memory}, {memory, Access::kWrite}}});
  const Buffer local = Buffer::FromString("..");
  EXPECT_TRUE(IsOk(context.attachments()[0].Read(2, local).Get()));
  EXPECT_TRUE(IsOk(context.attachments()[1].Write(0, local).Get()));
  EXPECT_TRUE(Is(context.attachments()[0].Write(0, local).Get(), Code::kPermissionDenied));
  EXPECT_TRUE(Is(context.attachments()[0].Read(3, local).Get(), Code::kOutOfRange));
  EXPECT_EQ(memory.text(), "cdcd");
}

TEST_F(WithTestContext, CoroutineSleepsOnTheManualClock) {
  Sleeper napper;
  TestContext context;
  Future<> outcome = context.Outcome(napper.Next(context, request_, reply_));
  context.sandbox().Advance(absl::Seconds(9));
  EXPECT_FALSE(outcome.Ready());
  context.sandbox().Advance(absl::Seconds(1));
  EXPECT_TRUE(IsOk(outcome.Get()));
  EXPECT_EQ(reply_.number(), 2);
}

TEST_F(WithTestContext, PoolAnswers) {
  const WorkerPool pool = Must(WorkerPool::Start());
  TestContext context;
  const absl::Status returned = pool.Answer(context, [] { return absl::NotFoundError("no file"); });
  EXPECT_TRUE(Is(context.Outcome(returned).Get(), Code::kNotFound, "no file"));
}

TEST_F(WithTestContext, CancelReachesANestedCall) {
  service_.DropWhenCancelled();
  TestContext context;
  const ProbeRpc::Stub stub(Must(context.sandbox().ServeAndConnect({&service_})));
  Future<Note> nested = stub.Hold({}, {.parent = &context});
  context.Cancel();
  EXPECT_TRUE(Is(nested.Get(), Code::kCancelled));
}

}  // namespace
}  // namespace darpc::test
