// Streaming calls. The test's thread plays the handler, as blocking code.

#include "tests/support/bytes.h"
#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

// The ends of a call that has been deferred.
struct HeldStream {
  Context* context = nullptr;
  Reader<Note>* reader = nullptr;
  Writer<Note>* writer = nullptr;
  Note* reply = nullptr;
  std::shared_ptr<Responder> responder;
};

class FlowService final : public FlowRpc::Service {
 public:
  absl::Status Up(Context& context, Reader<Note>& requests, Note& reply) override {
    return Keep({&context, &requests, nullptr, &reply, {}});
  }

  absl::Status Both(Context& context, Reader<Note>& requests, Writer<Note>& replies) override {
    return Keep({&context, &requests, &replies, nullptr, {}});
  }

  // Sends the request back as often as its number says, and then fails if that is odd.
  absl::Status Down(Context& /*context*/, const Note& request, Writer<Note>& replies) override {
    for (uint64_t i = 0; i < request.number(); ++i) {
      const Note note = Numbered(i, request.data());
      if (const absl::Status status = co_await replies.Write(note); !status.ok()) co_return status;
      ++written;
    }
    co_return request.number() % 2 == 0 ? absl::OkStatus() : absl::AbortedError("odd");
  }

  HeldStream Next() {
    ++taken_;
    return held_.Await(taken_).at(taken_ - 1);
  }

  void AnswerAll() {
    for (const HeldStream& held : held_.items()) held.responder->Finish();
  }

  std::atomic<int> written = 0;

 private:
  absl::Status Keep(HeldStream held) {
    held.responder = std::make_shared<Responder>(held.context->Defer());
    held_.Add(std::move(held));
    return absl::OkStatus();
  }

  Record<HeldStream> held_;
  size_t taken_ = 0;
};

class Streams : public NetworkTest {
 protected:
  // Of this size, 64 fill a stream exactly.
  static Note Filler(uint64_t number = 1) { return Numbered(number, std::string(4027, 'f')); }

  void TearDown() override {
    flow_.AnswerAll();
    NetworkTest::TearDown();
  }

  FlowRpc::Stub StartFlow() {
    server_ = Must(Server::Start(GetParam().AddressOf(0), {&service_, &flow_}, server_options_));
    channel_ = Must(Connect());
    stub_.emplace(*channel_);
    return FlowRpc::Stub(*channel_);
  }

  // For a wait on the server's side, during which the client may have to poll.
  template <typename T>
  static typename Future<T>::Result Await(Future<T> future) {
    EXPECT_TRUE(Eventually([&] { return future.Ready(); }));
    return future.Get();
  }

  FlowService flow_;
};
DARPC_INSTANTIATE(Streams, AlsoGrpc(AlsoTls(NetworksWithEveryClient())));

TEST_P(Streams, MessagesOfEverySizeKeepTheirOrderAndTheHalfCloseFollowsThem) {
  auto stream = StartFlow().Up();
  const size_t sizes[] = {0, 4050, 4051, 4052, 1, 100'000, 7, 300'000};
  for (const size_t size : sizes)
    ASSERT_TRUE(IsOk(stream.TryWrite(Numbered(1, Pattern(size, size)))));
  Future<> drained = stream.CloseWrites();
  EXPECT_TRUE(Is(stream.Write({}).Get(), Code::kFailedPrecondition, "closed"));
  EXPECT_TRUE(IsOk(drained.Get()));

  const HeldStream held = flow_.Next();
  for (const size_t size : sizes) {
    EXPECT_TRUE(Must(Await(held.reader->Read())).value().data() == Pattern(size, size)) << size;
  }
  EXPECT_EQ(Must(Await(held.reader->Read())), std::nullopt);
  held.reply->set_data(Pattern(9000));
  held.responder->Finish();
  EXPECT_TRUE(Must(stream.Finish().Get()).data() == Pattern(9000));
}

TEST_P(Streams, AnswerFollowsAllMessagesBeItAnEndOrAnError) {
  const FlowRpc::Stub stub = StartFlow();
  for (const uint64_t count : {0, 1, 40, 41}) {
    ClientReader<Note> stream = stub.Down(Numbered(count, Pattern(10'000)));
    for (uint64_t i = 0; i < count; ++i) ASSERT_EQ(Must(stream.Read().Get()).value().number(), i);
    const Code outcome = count % 2 == 0 ? Code::kOk : Code::kAborted;
    const absl::StatusOr<std::optional<Note>> end = stream.Read().Get();
    EXPECT_TRUE(Is(end, outcome));
    EXPECT_TRUE(!end.ok() || !end->has_value());
    EXPECT_TRUE(Is(stream.Finish().Get(), outcome));
  }
}

TEST_P(Streams, WriterIsToldWhenItIsFullAndWhenItHasRoomAgain) {
  if (speaks_grpc()) GTEST_SKIP() << "HTTP/2's window adds to the stream's";
  auto stream = StartFlow().Both();
  Record<int> changes;
  stream.OnWritableChange([&](bool writable) { changes.Add(writable ? 1 : 0); });
  for (int i = 0; i < 63; ++i) ASSERT_TRUE(IsOk(stream.Write(Filler()).Get()));
  EXPECT_TRUE(stream.writable());
  Future<> last = stream.Write(Filler());
  EXPECT_FALSE(stream.writable());
  EXPECT_TRUE(Is(stream.TryWrite({}), Code::kResourceExhausted, "full"));
  EXPECT_EQ(changes.Await(1), std::vector{0});
  EXPECT_TRUE(Echoes(*channel_));
  EXPECT_FALSE(last.Ready());

  const HeldStream held = flow_.Next();
  for (int i = 0; i < 16; ++i) ASSERT_TRUE(IsOk(Await(held.reader->Read())));
  EXPECT_TRUE(IsOk(last.Get()));
  EXPECT_EQ(changes.Await(2), (std::vector{0, 1}));
}

TEST_P(Streams, StalledReaderHoldsAWindowAndBlocksNoOtherCall) {
  channel_options_.queue_depth = server_options_.max_unfinished_calls = 1;
  const FlowRpc::Stub stub = StartFlow();
  ClientReader<Note> stalled = stub.Down(Filler(1000));
  ASSERT_TRUE(Eventually([&] { return flow_.written >= 63; }));
  EXPECT_EQ(Pipeline(*channel_, 20, 4), 20);
  EXPECT_LE(flow_.written, speaks_grpc() ? 3 * 64 : 64);  // Each side and HTTP/2 have a window.

  const Future<Note> in_the_one_place = stub_->Hold({});
  const Future<Note> waiting_for_it = stub_->Hold({});
  EXPECT_TRUE(IsOk(stub.Down(Numbered(2)).Finish().Get()));
  EXPECT_TRUE(IsOk(stalled.Finish().Get()));
  EXPECT_EQ(flow_.written, 1002);
}

TEST_P(Streams, CallbacksAndCoroutinesPlayPingPong) {
  const FlowRpc::Stub stub = StartFlow();
  Task<int> client = [](ClientReaderWriter<Note, Note> stream) -> Task<int> {
    Note ball = Numbered(1);
    while (ball.number() < 20) {
      if (const absl::Status status = co_await stream.Write(ball); !status.ok()) co_return status;
      const absl::StatusOr<std::optional<Note>> back = co_await stream.Read();
      if (!back.ok()) co_return back.status();
      ball = back->value();
    }
    const absl::Status status = co_await stream.Finish();
    co_return status.ok() ? absl::StatusOr<int>(ball.number()) : status;
  }(stub.Both());

  const HeldStream held = flow_.Next();
  Signal ended;
  std::function<void(absl::StatusOr<std::optional<Note>>)> serve = [&](auto ball) {
    if (!ball.ok() || !ball->has_value()) return ended.Raise();
    EXPECT_TRUE(IsOk(held.writer->TryWrite(Numbered((*ball)->number() + 1))));
    held.reader->Read().Then(std::ref(serve));
  };
  held.reader->Read().Then(std::ref(serve));
  ASSERT_TRUE(ended.Await());
  held.responder->Finish();
  EXPECT_EQ(Must(client.Get()), 20);
}

TEST_P(Streams, CancelOrDropWakesAHandlerThatReadsOrWrites) {
  const FlowRpc::Stub stub = StartFlow();
  for (const bool drop : {false, true}) {
    std::optional stream = stub.Both();
    const HeldStream held = flow_.Next();
    Future<std::optional<Note>> read = held.reader->Read();
    Future<> write = held.writer->Write(Numbered(0, Pattern(1 << 18)));
    drop ? stream.reset() : stream->Cancel();
    EXPECT_TRUE(Is(Await(std::move(read)), Code::kCancelled));
    EXPECT_TRUE(Is(Await(std::move(write)), Code::kCancelled));
    EXPECT_TRUE(held.context->cancelled());
    EXPECT_TRUE(drop || Is(stream->Finish().Get(), Code::kCancelled));
  }
}

TEST_P(Streams, DeadlineEndsWaitsOnBothSides) {
  auto stream = StartFlow().Both({.timeout = absl::Milliseconds(500)});
  const HeldStream held = flow_.Next();
  Future<std::optional<Note>> first = stream.Read();
  EXPECT_TRUE(Is(stream.Read().Get(), Code::kFailedPrecondition, "an earlier Read()"));
  // A passive client is not polling, so the server has to see to this by itself.
  EXPECT_FALSE(held.reader->Read().Get().ok());
  EXPECT_TRUE(Is(first.Get(), Code::kDeadlineExceeded));
  EXPECT_TRUE(Is(stream.Write({}).Get(), Code::kDeadlineExceeded));
}

TEST_P(Streams, UnreadLargeMessagesRefuseNoRequestAndARefusalIsNeverAnOk) {
  server_options_.max_unfinished_bytes = 1;
  const FlowRpc::Stub stub = StartFlow();
  const Note large = Numbered(0, Pattern(300'000));
  auto stalled = stub.Up();
  EXPECT_TRUE(IsOk(stalled.TryWrite(large)));
  EXPECT_TRUE(IsOk(stalled.CloseWrites().Get()));
  flow_.Next();
  EXPECT_TRUE(IsOk(stub_->Echo(large).Get()));

  auto other = stub.Both();
  EXPECT_TRUE(IsOk(other.TryWrite(Numbered(0, Pattern(100'000)))));
  EXPECT_TRUE(IsOk(other.TryWrite(large)));
  const HeldStream held = flow_.Next();
  EXPECT_TRUE(IsOk(Await(held.reader->Read())));
  EXPECT_TRUE(Is(Await(held.reader->Read()), Code::kResourceExhausted, "max_unfinished_bytes"));
  held.responder->Finish();
  EXPECT_TRUE(Is(other.Finish().Get(), Code::kResourceExhausted));
}

TEST_P(Streams, CancelledReadLosesNoMessageAndAnEarlyAnswerStopsTheWriter) {
  auto stream = StartFlow().Both();
  const HeldStream held = flow_.Next();
  static_cast<void>(stream.Read());
  EXPECT_TRUE(IsOk(held.writer->TryWrite(Numbered(5))));
  held.responder->Finish();
  EXPECT_EQ(Must(stream.Read().Get()).value().number(), 5);
  EXPECT_EQ(Must(stream.Read().Get()), std::nullopt);
  EXPECT_TRUE(Is(stream.Write({}).Get(), Code::kAborted, "has answered"));
  EXPECT_TRUE(IsOk(stream.Finish().Get()));
}

TEST_P(Streams, LimitsRefuseQuicklyAndALostConnectionEndsTheRest) {
  server_options_.max_streams = 1;
  (speaks_grpc() ? channel_options_.max_message_size : server_options_.max_message_size) = 5000;
  const FlowRpc::Stub stub = StartFlow();
  auto first = stub.Both();
  const HeldStream held = flow_.Next();
  EXPECT_TRUE(Is(stub.Both().Read().Get(), Code::kResourceExhausted, "max_streams"));
  EXPECT_TRUE(Is(first.TryWrite(Numbered(0, Pattern(5000))), Code::kResourceExhausted, "5000"));

  held.context->connection().Close(absl::AbortedError("enough"));
  EXPECT_TRUE(Is(first.Read().Get(), Code::kUnavailable, "enough"));
  EXPECT_TRUE(Is(Await(held.reader->Read()), Code::kCancelled));
}

}  // namespace
}  // namespace darpc::test
