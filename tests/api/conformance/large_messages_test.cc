// Requests and replies that do not fit in a slot.

#include "tests/support/bytes.h"
#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

// A Note that serialises to exactly `size` bytes, which is at least 8.
Note NoteOfSize(size_t size) {
  // Where the data's length gains a byte, only a number can make up the size that it skips.
  for (const uint64_t number : {0, 1}) {
    Note note = Numbered(number, Pattern(size));
    while (note.ByteSizeLong() > size) note.mutable_data()->pop_back();
    if (note.ByteSizeLong() == size) return note;
  }
  ADD_FAILURE() << "no Note has " << size << " bytes";
  return {};
}

class LargeMessages : public NetworkTest {
 protected:
  testing::AssertionResult EchoesWhole(Future<Note> call, const Note& request) {
    const absl::StatusOr<Note> reply = call.Get();
    if (!reply.ok()) return IsOk(reply);
    return testing::AssertionResult(reply->data() == request.data()) << request.ByteSizeLong();
  }

  // The request's number is the size of the reply.
  void ReplyBySize() {
    service_.SetScript([](Context&, const Note& request, Note& reply) {
      reply = NoteOfSize(request.number());
      return absl::OkStatus();
    });
  }
};
DARPC_INSTANTIATE(LargeMessages, AlsoGrpc(AlsoTls(Networks())));

TEST_P(LargeMessages, EverySizeAroundEachThresholdArrivesIntact) {
  constexpr size_t kLimit = 300'000;
  server_options_.max_message_size = kLimit + 1;
  for (const int slot : {256, 4096}) {
    channel_options_.link.slot_size = slot;
    Start();
    EXPECT_TRUE(EchoesWhole(stub_->Echo({}), {}));
    // The thresholds are a frame, one piece, two pieces, reuse, the fast lane, and the limit.
    for (const size_t threshold :
         {slot - 40, slot - 16, 2 * (slot - 16), 1 << 16, 1 << 18, int{kLimit}}) {
      for (const size_t size : {threshold - 1, threshold, threshold + 1}) {
        const Note request = NoteOfSize(size);
        EXPECT_TRUE(EchoesWhole(stub_->Echo(request, {.timeout = kWaitLimit}), request));
      }
    }
  }
}

TEST_P(LargeMessages, PastTheLesserLimitBothSizesAreNamedAndTheChannelLives) {
  if (speaks_grpc()) GTEST_SKIP() << "gRPC's peers do not tell each other their limits";
  ReplyBySize();
  for (const bool server_is_small : {true, false}) {
    server_options_.max_message_size = server_is_small ? 10'000 : INT32_MAX;
    channel_options_.max_message_size = server_is_small ? INT32_MAX : 10'000;
    Start();
    EXPECT_EQ(channel_->connection()->max_message_size, 10'000);
    const absl::Status request = stub_->Echo(NoteOfSize(10'001)).Get().status();
    EXPECT_TRUE(
        Is(request, Code::kResourceExhausted, "request is 10001 bytes, and the limit is 10000"));
    EXPECT_FALSE(MayHaveRun(request));
    EXPECT_TRUE(Is(stub_->Script(Numbered(10'001)).Get(), Code::kResourceExhausted,
                   "reply is 10001 bytes, and the limit is 10000"));
    EXPECT_TRUE(IsOk(stub_->Script(Numbered(10'000)).Get()));
  }
}

TEST_P(LargeMessages, SmallAndMediumCallsPassBetweenThePiecesOfALargeOne) {
  Start();
  Record<uint64_t> order;
  service_.SetScript([&](Context&, const Note& request, Note&) {
    order.Add(request.number());
    return absl::OkStatus();
  });
  std::vector<Future<Note>> calls;
  {
    const Batch batch(*channel_);
    calls.push_back(stub_->Script(Numbered(3, Pattern(2 << 20))));
    calls.push_back(stub_->Script(Numbered(2, Pattern(20'000))));
    calls.push_back(stub_->Script(Numbered(1)));
  }
  EXPECT_TRUE(IsOk(WhenAll(std::move(calls)).Get()));
  EXPECT_EQ(order.items(), (std::vector<uint64_t>{1, 2, 3}));
}

TEST_P(LargeMessages, ManyGoBothWaysThroughTheSmallestQueues) {
  server_options_.link = channel_options_.link = {
      .slot_size = 256, .receive_queue_depth = 3, .send_queue_depth = 1, .rnr_retry_count = 0};
  Start();
  const Metadata metadata = {{"with", "metadata"}};
  std::vector<Future<Note>> calls(12);
  const auto request = [](size_t i) { return Numbered(i, Pattern(1000 * i, i)); };
  for (size_t i = 0; i < calls.size(); ++i)
    calls[i] = stub_->Echo(request(i), {.metadata = &metadata});
  for (size_t i = 0; i < calls.size(); ++i)
    EXPECT_TRUE(EchoesWhole(std::move(calls[i]), request(i)));
}

TEST_P(LargeMessages, RequestThatIsCancelledMidwayNeverRunsAndLeavesNothing) {
  server_options_.max_unfinished_bytes = 1;
  Start();
  Signal release;
  Future<Note> blocker = FreezeCore(release);
  Future<Note> call = stub_->Echo(Numbered(0, Pattern(8 << 20)));
  EXPECT_FALSE(call.WaitFor(absl::Milliseconds(5)));
  call.Cancel();
  EXPECT_TRUE(Is(call.Get(), Code::kCancelled));
  release.Raise();
  const Note request = NoteOfSize(50'000);
  EXPECT_TRUE(EchoesWhole(stub_->Echo(request), request));
  EXPECT_EQ(service_.runs(), 2);
}

TEST_P(LargeMessages, ManyTimeoutsOnLargeRepliesGiveTheServersMemoryBack) {
  server_options_.max_unfinished_bytes = 1;  // Two leaked replies would then stop every call.
  ReplyBySize();
  Start();
  for (int i = 0; i < 20; ++i) {
    static_cast<void>(
        stub_->Script(Numbered(1 << 20), {.timeout = absl::Microseconds(50 * i + 1)}).Get());
  }
  EXPECT_TRUE(IsOk(stub_->Script(Numbered(1 << 20), {.timeout = kWaitLimit}).Get()));
}

TEST_P(LargeMessages, HeldRequestsCountAgainstTheQuotaAndSmallOnesStillPass) {
  server_options_.max_unfinished_bytes = 15'000;
  Start();
  const Note request = NoteOfSize(10'000);
  Future<Note> first = stub_->Hold(request);
  const Future<Note> second = stub_->Hold(request);
  const absl::Status third = stub_->Hold(request).Get().status();
  EXPECT_TRUE(Is(third, Code::kResourceExhausted, "max_unfinished_bytes"));
  EXPECT_FALSE(MayHaveRun(third));
  EXPECT_TRUE(Echoes(*channel_));

  service_.TakeHeld().Answer();
  EXPECT_TRUE(EchoesWhole(std::move(first), request));
  EXPECT_TRUE(EchoesWhole(stub_->Echo(request), request));
}

TEST_P(LargeMessages, RepliesBeyondTheQuotaMakeCallsWaitAndFailNone) {
  server_options_.max_unfinished_bytes = 1;
  channel_options_.mode = ClientMode::kPassive;
  ReplyBySize();
  Start();
  std::vector<Future<Note>> calls(6);
  {
    const Batch batch(*channel_);
    for (Future<Note>& call : calls) call = stub_->Script(Numbered(1 << 20));
  }
  ASSERT_TRUE(Eventually([&] { return service_.runs() >= 2; }));
  absl::SleepFor(absl::Milliseconds(20));
  EXPECT_EQ(service_.runs(), 2);
  calls.pop_back();
  calls.push_back(stub_->Echo({}));
  EXPECT_TRUE(IsOk(WhenAll(std::move(calls)).Get()));
  EXPECT_EQ(service_.runs(), 6);
}

TEST_P(LargeMessages, ShutdownLetsOneInFlightFinishBothWays) {
  Start();
  const Note request = NoteOfSize(1 << 20);
  Future<Note> call = stub_->Hold(request);
  ASSERT_TRUE(Eventually([&] { return call.Ready() || service_.held() == 1; }));
  server_->Shutdown(kWaitLimit);
  service_.TakeHeld().Answer();
  EXPECT_TRUE(EchoesWhole(std::move(call), request));
  EXPECT_TRUE(server_->Wait(kWaitLimit));
}

}  // namespace
}  // namespace darpc::test
