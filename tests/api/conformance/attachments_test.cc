// Memory that a caller opens to a handler.

#include <sys/mman.h>

#include "tests/support/bytes.h"
#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

// The test's thread plays the handler of a held call.
class Attachments : public NetworkTest {
 protected:
  struct Held {
    Future<Note> call;
    HeldCall handler;
    std::vector<Region> regions;
  };

  Held Hold(const std::vector<Attachment>& attachments, CallOptions options = {}) {
    options.attachments = attachments;
    Held held = {stub_->Hold({}, options), service_.TakeHeld(), {}};
    const std::span<const Region> regions = held.handler.context->attachments();
    held.regions.assign(regions.begin(), regions.end());
    return held;
  }

  // The client may have to poll meanwhile.
  static absl::Status Outcome(Future<> transfer) {
    EXPECT_TRUE(Eventually([&] { return transfer.Ready(); }));
    return transfer.Get();
  }
};
DARPC_INSTANTIATE(Attachments, AlsoTrusted(NetworksWithEveryClient()));

TEST_P(Attachments, HandlerPullsAndPushesAtAnyOffsetInEveryKindOfMemory) {
  Start();
  const std::string data = Pattern(20'000);
  for (const Memory callers : kMemories) {
    for (const Memory handlers : kMemories) {
      SCOPED_TRACE(testing::Message() << callers << " and " << handlers);
      const Buffer sink = Blank(9000, callers);
      Held held = Hold({{Holding(data, callers)}, {sink, Access::kWrite}});
      ASSERT_EQ(held.regions.size(), 2);
      EXPECT_EQ(held.regions[0].size(), data.size());

      const Buffer local = Blank(5001, handlers);
      EXPECT_TRUE(IsOk(Outcome(held.regions[0].Read(14'999, local))));
      EXPECT_TRUE(IsOk(Outcome(held.regions[1].Write(3, local.Slice(1)))));
      held.handler.Answer();
      EXPECT_TRUE(IsOk(held.call.Get()));
      EXPECT_TRUE(sink.text() == "..." + data.substr(15'000) + std::string(3997, '.'));
    }
  }
}

TEST_P(Attachments, AnswerFindsThemReleased) {
  Start();
  for (const Memory memory : kMemories) {
    const auto returned = std::make_shared<Signal>();
    Held held = Hold({{Lent(Blank(100, memory), returned)}});
    EXPECT_TRUE(IsOk(Outcome(held.regions[0].Read(0, Blank(100)))));
    EXPECT_FALSE(returned->raised());
    held.handler.Answer();
    EXPECT_TRUE(IsOk(held.call.Get()));
    EXPECT_TRUE(returned->Await());
    EXPECT_TRUE(Is(Outcome(held.regions[0].Read(0, Blank(100))), Code::kCancelled, "has ended"));
  }
}

TEST_P(Attachments, BoundsAndRightsAreEnforcedAndHarmNothing) {
  Start();
  const Buffer sink = Blank(10);
  Held held = Hold({{Holding("0123456789")}, {sink, Access::kWrite}, {Buffer()}});
  EXPECT_TRUE(Is(Outcome(held.regions[0].Write(0, Blank(1))), Code::kPermissionDenied));
  EXPECT_TRUE(Is(Outcome(held.regions[1].Read(0, Blank(1))), Code::kPermissionDenied));
  EXPECT_TRUE(Is(Outcome(held.regions[1].Write(6, Holding("12345"))), Code::kOutOfRange, "of 10"));
  EXPECT_TRUE(Is(Outcome(held.regions[0].Read(UINT64_MAX, Blank(2))), Code::kOutOfRange));
  EXPECT_TRUE(Is(Outcome(held.regions[0].Read(0, Buffer::Wrap(std::string_view("const")))),
                 Code::kInvalidArgument, "const"));
  EXPECT_TRUE(IsOk(Outcome(held.regions[0].Read(10, {}))));
  EXPECT_TRUE(IsOk(Outcome(held.regions[2].Read(0, {}))));
  held.handler.Answer();
  EXPECT_TRUE(IsOk(held.call.Get()));
  EXPECT_EQ(sink.text(), "..........");

  const Attachment constant = {Buffer::Wrap(std::string_view("const")), Access::kReadWrite};
  EXPECT_TRUE(Is(stub_->Echo({}, {.attachments = {&constant, 1}}).Get(), Code::kInvalidArgument));
}

TEST_P(Attachments, AfterACancelTheBufferIsReusedUntouchedAndNoOtherCallIsHarmed) {
  Start();
  Future<Note> bystander = stub_->Hold(Numbered(7));
  HeldCall other = service_.TakeHeld();
  constexpr size_t kSize = 1 << 20;
  for (const Memory memory : kMemories) {
    const Buffer buffer = Blank(kSize, memory);
    const auto returned = std::make_shared<Signal>();
    Held held = Hold({{Lent(buffer, returned), Access::kReadWrite}});
    const Buffer seen = Blank(kSize);
    std::vector<Future<>> transfers;
    transfers.push_back(held.regions[0].Write(0, Holding(std::string(kSize, 'a'))));
    transfers.push_back(held.regions[0].Read(0, seen));
    held.call.Cancel();
    EXPECT_TRUE(Is(held.call.Get(), Code::kCancelled));
    const std::string next_use(kSize, 'b');
    Fill(buffer, next_use);
    ASSERT_TRUE(returned->Await());
    transfers.push_back(held.regions[0].Write(0, Holding("late")));
    EXPECT_TRUE(Is(Outcome(WhenAll(std::move(transfers))), Code::kCancelled));
    held.handler.Answer();
    EXPECT_TRUE(Echoes(*channel_));
    EXPECT_TRUE(buffer.text() == next_use) << memory;
    EXPECT_EQ(seen.text().find('b'), std::string::npos) << memory;
  }
  other.Answer();
  EXPECT_EQ(Must(bystander.Get()).number(), 7);
}

TEST_P(Attachments, WrappedMemoryIsLeftAloneOnceItsCallIsDropped) {
  Start();
  std::string memory(4 << 20, '.');
  const Buffer ink = Blank(memory.size());
  Fill(ink, std::string(memory.size(), 'w'));
  for (int round = 0; round < 8; ++round) {
    stub_->Hold({}).Detach();  // So that another thread is polling.
    HeldCall other = service_.TakeHeld();
    Held held = Hold({{Buffer::Wrap(memory), Access::kWrite}});
    Future<> write = held.regions[0].Write(0, ink);
    absl::SleepFor(absl::Microseconds(100 * round));
    held.call = {};
    memory.assign(memory.size(), '.');
    static_cast<void>(Outcome(std::move(write)));
    EXPECT_TRUE(Echoes(*channel_));
    ASSERT_EQ(memory.find('w'), std::string::npos);
  }
}

TEST_P(Attachments, LostConnectionEndsTransfersAndReleasesBothSides) {
  Start();
  const auto callers = std::make_shared<Signal>();
  const auto handlers = std::make_shared<Signal>();
  Held held = Hold({{Lent(Blank(1 << 20), callers)}});
  Future<> transfer = held.regions[0].Read(0, Lent(Blank(1 << 20), handlers));
  held.handler.context->connection().Close(absl::AbortedError("enough"));
  EXPECT_TRUE(Is(held.call.Get(), Code::kUnavailable));
  static_cast<void>(Outcome(std::move(transfer)));
  EXPECT_TRUE(callers->Await());
  EXPECT_TRUE(handlers->Await());
}

class AttachmentSizes : public Attachments {};
DARPC_INSTANTIATE(AttachmentSizes, AlsoTls(AlsoTrusted(Networks())));

TEST_P(AttachmentSizes, EverySizeAroundEachThresholdArrivesIntactBothWays) {
  Start();
  // A byte, a data frame, a write frame, a chunk, and as many chunks as can be under way.
  for (const size_t threshold : {1, 4080, 4072, 1 << 18, 1 << 21}) {
    for (const size_t size : {threshold - 1, threshold, threshold + 1}) {
      for (const Memory memory : {Memory::kPool, Memory::kPlain}) {
        const std::string data = Pattern(size, size);
        const Buffer sink = Blank(size, memory);
        const Buffer local = Blank(size, size % 2 == 0 ? Memory::kPool : Memory::kPlain);
        Held held = Hold({{Holding(data, memory)}, {sink, Access::kWrite}});
        EXPECT_TRUE(IsOk(Outcome(held.regions[0].Read(0, local))));
        EXPECT_TRUE(IsOk(Outcome(held.regions[1].Write(0, local))));
        EXPECT_TRUE(sink.text() == data) << size << " in " << memory;
      }
    }
  }
}

TEST_P(AttachmentSizes, OffsetsBeyondFourGibibytesWork) {
  constexpr size_t kSize = size_t{5} << 30;
  void* const pages = mmap(nullptr, kSize, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  const Buffer sparse =
      Buffer::Wrap(std::span(static_cast<char*>(pages), kSize), [pages] { munmap(pages, kSize); });
  Start();
  Held held = Hold({{sparse, Access::kReadWrite}});
  EXPECT_EQ(held.regions[0].size(), kSize);
  constexpr size_t kOffset = (size_t{1} << 32) + 5;
  const Buffer back = Blank(4);
  EXPECT_TRUE(IsOk(Outcome(held.regions[0].Write(kOffset, Holding("far!")))));
  EXPECT_TRUE(IsOk(Outcome(held.regions[0].Read(kOffset, back))));
  EXPECT_EQ(back.text(), "far!");
  EXPECT_EQ(sparse.Slice(kOffset, 4).text(), "far!");
  EXPECT_EQ(sparse.Slice(5, 4).text(), std::string(4, '\0'));
}

TEST_P(AttachmentSizes, TheMostForACallPassAndOneMoreIsRefused) {
  Start();
  const Buffer all = Holding(Pattern(Attachment::kMaxPerCall + 1));
  std::vector<Attachment> attachments(all.size());
  for (size_t i = 0; i < all.size(); ++i) attachments[i] = {all.Slice(i, 1)};
  EXPECT_TRUE(Is(stub_->Echo({}, {.attachments = attachments}).Get(), Code::kResourceExhausted,
                 "4097 attachments, and the limit is 4096"));
  attachments.pop_back();
  Held held = Hold(attachments);
  const Buffer gathered = Blank(attachments.size());
  std::vector<Future<>> reads(attachments.size());
  for (size_t i = 0; i < reads.size(); ++i)
    reads[i] = held.regions[i].Read(0, gathered.Slice(i, 1));
  EXPECT_TRUE(IsOk(Outcome(WhenAll(std::move(reads)))));
  EXPECT_EQ(gathered.text(), all.Slice(0, gathered.size()).text());
}

TEST_P(AttachmentSizes, TransferFromAClientThatDoesNotPollEndsByItsTimeoutOrTheCalls) {
  channel_options_.mode = ClientMode::kPassive;
  Start();
  // A writable attachment does not travel with its request.
  const Attachment attachment = {Blank(10, Memory::kPlain), Access::kReadWrite};
  Held untimed = Hold({attachment});
  EXPECT_TRUE(Is(untimed.regions[0].Read(0, Blank(10), absl::Milliseconds(5)).Get(),
                 Code::kDeadlineExceeded));
  Future<> cancelled = untimed.regions[0].Read(0, Blank(10));
  cancelled.Cancel();
  EXPECT_TRUE(Is(cancelled.Get(), Code::kCancelled));
  EXPECT_TRUE(Echoes(*channel_));

  Held timed = Hold({attachment}, {.timeout = absl::Seconds(1)});
  EXPECT_TRUE(Is(timed.regions[0].Read(0, Blank(10)).Get(), Code::kDeadlineExceeded));
}

}  // namespace
}  // namespace darpc::test
