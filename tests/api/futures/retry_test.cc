// Default timeouts, retries by a policy and hedges, in a Sandbox's simulated time.

#include "tests/api/futures/sandbox_fleet.h"
#include "tests/support/bytes.h"

namespace darpc::test {
namespace {

constexpr absl::Duration kHedgeAfter = absl::Milliseconds(10);

class Retries : public SandboxFleet {
 protected:
  // Fails every attempt as soon as it arrives, for as long as the call lasts. Returns their number.
  int FailEachAttempt(Future<Note>& call, int server = 0) {
    int attempts = 0;
    for (; !call.Ready(); sandbox_.Advance(absl::Milliseconds(1))) {
      if (services_[server].held() == 0) continue;
      services_[server].TakeHeld().responder.Finish(absl::AbortedError("try again"));
      ++attempts;
    }
    return attempts;
  }

  int AttemptsOfOneCall(const CallOptions& options = {}) {
    Future<Note> call = stub_->HoldIdempotent({}, options);
    const int attempts = FailEachAttempt(call);
    EXPECT_TRUE(Is(call.Get(), Code::kAborted));
    return attempts;
  }

  uint64_t hedges() const { return Total(&ClientStatistics::Method::hedges, *channel_); }
};

TEST_F(Retries, DefaultTimeoutYieldsToTheCallsOwnAndSparesStreams) {
  options_.default_timeout = absl::Seconds(1);
  ConnectTo({0});
  Future<Note> plain = stub_->Hold({});
  Future<Note> own = stub_->Hold({}, {.timeout = absl::Seconds(2)});
  sandbox_.Settle();
  sandbox_.DropNextReply();
  Future<> stream = FlowRpc::Stub(*channel_).Down({}).Finish();
  sandbox_.Advance(absl::Milliseconds(999));
  EXPECT_FALSE(plain.Ready());
  sandbox_.Advance(absl::Milliseconds(1));
  EXPECT_TRUE(Is(plain.Get(), Code::kDeadlineExceeded));
  EXPECT_FALSE(own.Ready());
  sandbox_.Advance(absl::Minutes(1));
  EXPECT_FALSE(stream.Ready());
}

TEST_F(Retries, HandlersErrorIsRetriedOnlyByAPolicyAndOnlyIfIdempotent) {
  ConnectTo({0});
  EXPECT_EQ(AttemptsOfOneCall(), 1);
  options_.retry.codes = {Code::kAborted};
  ConnectTo({0});
  EXPECT_EQ(AttemptsOfOneCall(), 4);
  EXPECT_EQ(Total(&ClientStatistics::Method::retries, *channel_), 3);
  Future<Note> call = stub_->Hold({});
  EXPECT_EQ(FailEachAttempt(call), 1);
}

TEST_F(Retries, RetryCarriesTheSameRequestToAnotherServer) {
  options_.retry.codes = {Code::kAborted};
  options_.balancing = Balancing::kLeastLoaded;
  ConnectTo({0, 1});
  for (const size_t size : {0, 20, 20, 3000, 100'000}) {
    const Metadata metadata = {{"tenant", "a"}};
    Future<Note> call =
        stub_->HoldIdempotent(Numbered(size, Pattern(size)), {.metadata = &metadata});
    sandbox_.Settle();
    const size_t first = services_[1].held();
    services_[first].TakeHeld().responder.Finish(absl::AbortedError(""));
    sandbox_.Advance(absl::Milliseconds(5));
    ASSERT_EQ(services_[1 - first].held(), 1);
    HeldCall again = services_[1 - first].TakeHeld();
    EXPECT_EQ(again.context->metadata(), metadata);
    again.Answer();
    EXPECT_TRUE(Must(call.Get()).data() == Pattern(size));
  }
}

TEST_F(Retries, RetryThatWouldStartAfterTheDeadlineLeavesTheError) {
  options_.retry = {.codes = {Code::kAborted}, .min_backoff = absl::Seconds(1)};
  ConnectTo({0});
  EXPECT_EQ(AttemptsOfOneCall({.timeout = absl::Milliseconds(400)}), 1);
}

TEST_F(Retries, BudgetRunsOutAndSuccessesRefillIt) {
  options_.retry = {.codes = {Code::kAborted}, .budget = 4};
  ConnectTo({0});
  for (const int attempts : {4, 2, 1}) EXPECT_EQ(AttemptsOfOneCall(), attempts);
  for (int i = 0; i < 10; ++i) ASSERT_TRUE(IsOk(stub_->Echo({}).Get()));
  EXPECT_EQ(AttemptsOfOneCall(), 2);
}

TEST_F(Retries, CancelAndCloseEndACallThatIsBackingOff) {
  options_.retry.codes = {Code::kAborted};
  ConnectTo({0});
  std::array calls = {stub_->HoldIdempotent({}), stub_->HoldIdempotent({})};
  sandbox_.Settle();
  for (int i = 0; i < 2; ++i) services_[0].TakeHeld().responder.Finish(absl::AbortedError(""));
  sandbox_.Settle();
  calls[0].Cancel();
  EXPECT_TRUE(Is(calls[0].Get(), Code::kCancelled, "cancelled"));
  channel_->Close();
  const absl::Status status = calls[1].Get().status();
  EXPECT_TRUE(Is(status, Code::kCancelled, "closed"));
  EXPECT_TRUE(MayHaveRun(status));
}

TEST_F(Retries, FirstAnswerOfAHedgedCallWinsAndTheOtherAttemptIsCancelled) {
  options_.retry.hedge_after = kHedgeAfter;
  ConnectTo({0, 1});
  for (const int winner : {0, 1}) {
    ServerId server;
    Future<Note> call = stub_->HoldIdempotent(Numbered(5), {.answered_by = &server});
    sandbox_.Advance(kHedgeAfter - absl::Microseconds(1));
    EXPECT_EQ(services_[1].held(), 0);
    sandbox_.Advance(absl::Minutes(1));
    ASSERT_EQ(services_[1].held(), 1);
    services_[winner].TakeHeld().Answer();
    EXPECT_EQ(Must(call.Get()).number(), 5);
    EXPECT_EQ(IndexOf(server), winner);
    sandbox_.Settle();
    EXPECT_EQ(services_[1 - winner].held(), 0);
  }
  EXPECT_EQ(hedges(), 2);
}

TEST_F(Retries, HedgeThatFindsItsServerUnavailableLeavesTheOriginalRunning) {
  options_.retry.hedge_after = kHedgeAfter;
  ConnectTo({0, 1});
  Future<Note> call = stub_->HoldIdempotent({});
  sandbox_.Advance(kHedgeAfter);
  services_[1].TakeHeld().responder.Finish(absl::UnavailableError(""));
  sandbox_.Settle();
  services_[0].TakeHeld().Answer();
  EXPECT_TRUE(IsOk(call.Get()));
}

TEST_F(Retries, OriginalThatCannotBeRetriedWaitsForItsHedge) {
  options_.retry = {.max_retries = 0, .hedge_after = kHedgeAfter};
  ConnectTo({0, 1});
  for (const absl::Status& of_hedge : {absl::OkStatus(), absl::UnavailableError("second")}) {
    Future<Note> call = stub_->HoldIdempotent({});
    sandbox_.Advance(kHedgeAfter);
    services_[0].TakeHeld().responder.Finish(absl::UnavailableError("first"));
    sandbox_.Settle();
    EXPECT_FALSE(call.Ready());
    services_[1].TakeHeld().responder.Finish(of_hedge);
    EXPECT_TRUE(Is(call.Get(), of_hedge.code(), of_hedge.ok() ? "" : "first"));
  }
}

TEST_F(Retries, DroppingAHedgedCallCancelsBothAttempts) {
  options_.retry.hedge_after = kHedgeAfter;
  ConnectTo({0, 1});
  Future<Note> call = stub_->HoldIdempotent({});
  sandbox_.Advance(kHedgeAfter);
  EXPECT_EQ(services_[0].held() + services_[1].held(), 2);
  call = {};
  sandbox_.Settle();
  EXPECT_EQ(services_[0].held() + services_[1].held(), 0);
}

TEST_F(Retries, OnlyIdempotentCallsWithoutWritableAttachmentsAreHedgedWithinTheBudget) {
  options_.retry = {.hedge_after = kHedgeAfter, .budget = 2};
  ConnectTo({0, 1});
  const Attachment writable = {Blank(10), Access::kWrite};
  std::vector<Future<Note>> calls;
  calls.push_back(stub_->Hold({}));
  calls.push_back(stub_->HoldIdempotent({}, {.attachments = {&writable, 1}}));
  sandbox_.Advance(absl::Seconds(1));
  EXPECT_EQ(hedges(), 0);
  for (int i = 0; i < 5; ++i) calls.push_back(stub_->HoldIdempotent({}));
  sandbox_.Advance(absl::Seconds(1));
  EXPECT_EQ(hedges(), 2);
}

TEST_F(Retries, BadOptionsAreNamed) {
  const auto refusal = [&](const ChannelOptions& options) {
    return sandbox_.Connect(addresses_[0], options);
  };
  EXPECT_TRUE(Is(refusal({.default_timeout = {}}), Code::kInvalidArgument, "default_timeout"));
  EXPECT_TRUE(
      Is(refusal({.retry = {.max_retries = -1}}), Code::kInvalidArgument, "retry.max_retries"));
  EXPECT_TRUE(Is(refusal({.retry = {.successes_per_token = 0}}), Code::kInvalidArgument,
                 "retry.successes_per_token"));
  EXPECT_TRUE(
      Is(refusal({.connections_per_server = 0}), Code::kInvalidArgument, "connections_per_server"));
}

}  // namespace
}  // namespace darpc::test
