// Calls in a CompletionStream.

#include <thread>

#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

class Completions : public NetworkTest {};
DARPC_INSTANTIATE(Completions, NetworksWithEveryClient());

TEST_P(Completions, ComeInTheOrderOfTheirEndsAcrossChannelsAndTypes) {
  Start();
  CompletionStream<std::string> stream;
  Note borrowed;
  stream.Add(stub_->Hold(Numbered(1)), "owned");
  HeldCall first = service_.TakeHeld();
  stream.Add(ProbeRpc::Stub(Must(Connect())).Hold(Numbered(2), &borrowed), "borrowed");
  HeldCall second = service_.TakeHeld();
  EXPECT_FALSE(stream.Poll().has_value());
  EXPECT_FALSE(stream.Take(absl::Milliseconds(2)).has_value());
  EXPECT_EQ(stream.size(), 2);

  second.Answer();
  auto done = stream.Take().value();
  EXPECT_EQ(done.tag, "borrowed");
  EXPECT_TRUE(IsOk(done.Get()));
  EXPECT_EQ(borrowed.number(), 2);

  first.Answer();
  done = stream.Take(kWaitLimit).value();
  EXPECT_EQ(done.tag, "owned");
  EXPECT_EQ(Must(done.Get<Note>()).number(), 1);
  EXPECT_FALSE(stream.Take().has_value());
}

TEST_P(Completions, PollAloneDrivesCallsAndDeadlines) {
  Start();
  CompletionStream<Code> stream;
  stream.Add(stub_->Echo({}), Code::kOk);
  stream.Add(stub_->Missing({}), Code::kUnimplemented);
  stream.Add(stub_->Hold({}, {.timeout = absl::Milliseconds(2)}), Code::kDeadlineExceeded);
  for (const absl::Time end = absl::Now() + kWaitLimit; stream.size() > 0 && absl::Now() < end;) {
    if (auto done = stream.Poll()) {
      EXPECT_TRUE(Is(done->Get(), done->tag));
    }
  }
  EXPECT_EQ(stream.size(), 0);
}

// The stream has had a call, so the thread sleeps in that call's Loop, where nothing else is due.
TEST_P(Completions, PromiseSetByAnotherThreadWakesTheOneThatTakes) {
  Start();
  CompletionStream<int> stream;
  stream.Add(stub_->Echo({}), 0);
  ASSERT_TRUE(stream.Take().has_value());
  for (int delay_us = 1; delay_us < 10'000; delay_us *= 2) {
    Promise<> promise;
    stream.Add(promise.TakeFuture(), delay_us);
    const std::jthread setter([&] {
      absl::SleepFor(absl::Microseconds(delay_us));
      promise.Set(absl::OkStatus());
    });
    EXPECT_EQ(stream.Take().value().tag, delay_us);
  }
}

TEST_P(Completions, DestroyedStreamCancelsItsCalls) {
  Start();
  std::optional<CompletionStream<>> stream(std::in_place);
  stream->Add(stub_->Hold({}), 0);
  const HeldCall held = service_.TakeHeld();
  stream.reset();
  EXPECT_TRUE(Eventually([&] { return held.told_of_cancel->load(); }));
}

}  // namespace
}  // namespace darpc::test
