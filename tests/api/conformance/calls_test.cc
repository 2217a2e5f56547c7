// Requests and replies.

#include <stdexcept>
#include <thread>

#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

class Calls : public NetworkTest {
 protected:
  // A Note that serialises to exactly `size` bytes.
  static Note OfSize(size_t size) {
    Note note = Numbered(0, std::string(size, 's'));
    while (note.ByteSizeLong() > size) note.mutable_data()->pop_back();
    return note;
  }
};
DARPC_INSTANTIATE(Calls, AlsoTls(NetworksInEveryMode()));

TEST_P(Calls, ReplyCarriesAnyBytes) {
  Start();
  const std::string data("\0\xff\n text", 8);
  const Note reply = Must(stub_->Echo(Numbered(7, data)).Get());
  EXPECT_EQ(reply.number(), 7);
  EXPECT_EQ(reply.data(), data);
  EXPECT_EQ(channel_->connection()->transport, GetParam().transport);
}

TEST_P(Calls, EmptyMessagesPass) {
  Start();
  ASSERT_TRUE(IsOk(stub_->Echo(Numbered(1, "left over?")).Get()));
  EXPECT_EQ(Must(stub_->Echo({}).Get()).ByteSizeLong(), 0);
}

TEST_P(Calls, CallersOwnReplyIsOverwritten) {
  Start();
  Note reply = Numbered(1, "old");
  ASSERT_TRUE(IsOk(stub_->Echo(Numbered(2), &reply).Get()));
  EXPECT_EQ(reply.number(), 2);
  EXPECT_EQ(reply.data(), "");
}

TEST_P(Calls, HandlerAlwaysGetsAnEmptyReply) {
  Start();
  service_.SetScript([](Context&, const Note& request, Note& reply) {
    reply.mutable_data()->append(request.data());
    return request.number() == 0 ? absl::AbortedError("no") : absl::OkStatus();
  });
  ASSERT_TRUE(Is(stub_->Script(Numbered(0, "a")).Get(), Code::kAborted));
  EXPECT_EQ(Must(stub_->Script(Numbered(1, "b")).Get()).data(), "b");
  EXPECT_EQ(Must(stub_->Script(Numbered(1, "c")).Get()).data(), "c");
}

TEST_P(Calls, HandlersErrorArrivesUnchanged) {
  Start();
  service_.SetScript([](Context& context, const Note&, Note&) {
    return absl::NotFoundError("no «key» in " + std::string(context.method()));
  });
  const absl::Status status = stub_->Script({}).Get().status();
  EXPECT_EQ(status, absl::NotFoundError("no «key» in darpc.test.Probe/Script"));
  EXPECT_TRUE(MayHaveRun(status));
}

TEST_P(Calls, ErrorTextLongerThanASlotIsCut) {
  Start();
  service_.SetScript(
      [](Context&, const Note&, Note&) { return absl::DataLossError(std::string(100'000, 'e')); });
  const absl::Status status = stub_->Script({}).Get().status();
  EXPECT_EQ(status, absl::DataLossError(std::string(channel_->connection()->slot_size - 40, 'e')));
}

TEST_P(Calls, UnimplementedMethodsAreNamed) {
  Start();
  EXPECT_TRUE(Is(stub_->Missing({}).Get(), Code::kUnimplemented, "darpc.test.Probe/Missing"));
  const absl::Status unknown = OtherRpc::Stub(*channel_).Next({}).Get().status();
  EXPECT_TRUE(Is(unknown, Code::kUnimplemented, "darpc.test.Other/Next"));
  EXPECT_FALSE(MayHaveRun(unknown));
}

TEST_P(Calls, OneServerHasSeveralServices) {
  struct Successor : OtherRpc::Service {
    absl::Status Next(Context&, const Note& request, Note& reply) override {
      reply.set_number(request.number() + 1);
      return absl::OkStatus();
    }
  } successor;
  const Server server =
      Must(Server::Start(GetParam().AddressOf(0), {&service_, &successor}, server_options_));
  const Channel channel = Must(Channel::Connect(server.address(), channel_options_));
  EXPECT_TRUE(Echoes(channel));
  EXPECT_EQ(Must(OtherRpc::Stub(channel).Next(Numbered(4)).Get()).number(), 5);
}

TEST_P(Calls, DeferredAnswersComeFromAnyThreadInAnyOrder) {
  Start();
  Future<Note> first = stub_->Hold(Numbered(1));
  HeldCall held_first = service_.TakeHeld();
  Future<Note> second = stub_->Hold(Numbered(2));
  HeldCall held_second = service_.TakeHeld();
  EXPECT_TRUE(Echoes(*channel_));

  std::thread([&] { held_second.Answer(); }).join();
  EXPECT_EQ(Must(second.Get()).number(), 2);
  EXPECT_FALSE(first.Ready());
  held_first.responder.Finish(absl::OutOfRangeError("late"));
  EXPECT_EQ(first.Get().status(), absl::OutOfRangeError("late"));
}

TEST_P(Calls, HandlerMayFinishItsOwnResponder) {
  Start();
  service_.SetScript([](Context& context, const Note&, Note& reply) {
    reply.set_number(9);
    Responder responder = context.Defer();
    EXPECT_FALSE(context.Defer());
    responder.Finish();
    responder.Finish(absl::UnknownError("ignored"));
    return absl::OkStatus();
  });
  EXPECT_EQ(Must(stub_->Script({}).Get()).number(), 9);
}

TEST_P(Calls, DroppedResponderGivesInternal) {
  Start();
  Future<Note> call = stub_->Hold({});
  service_.TakeHeld();
  EXPECT_TRUE(Is(call.Get(), Code::kInternal, "Probe/Hold: the handler dropped its Responder"));
  EXPECT_TRUE(Echoes(*channel_));
}

TEST_P(Calls, ThrowingHandlerGivesInternalAndHarmsNothing) {
  const LogCapture log;
  Start();
  Future<Note> bystander = stub_->Hold(Numbered(3));
  service_.SetScript([](Context& context, const Note& request, Note&) -> absl::Status {
    const Responder unwound = request.number() == 1 ? context.Defer() : Responder();
    if (request.number() == 2) throw 2;
    throw std::runtime_error("boom");
  });
  for (int number = 0; number < 3; ++number) {
    EXPECT_TRUE(Is(stub_->Script(Numbered(number)).Get(), Code::kInternal, "threw an exception"));
  }
  EXPECT_TRUE(log.Has("darpc.test.Probe/Script: the handler threw an exception: boom"));
  service_.TakeHeld().Answer();
  EXPECT_EQ(Must(bystander.Get()).number(), 3);
}

TEST_P(Calls, TextOfAnExceptionReachesOnlyTheLog) {
  const LogCapture log;
  const WorkerPool pool = Must(WorkerPool::Start());
  Start();
  static constexpr auto kThrow = []() -> absl::Status { throw std::runtime_error("a secret"); };
  const ProbeService::Handler forms[] = {
      [](Context&, const Note&, Note&) { return kThrow(); },
      [](Context& context, const Note&, Note&) {
        return context.AnswerWith([]() -> Task<> { co_return kThrow(); }());
      },
      [](Context& context, const Note&, Note&) {
        return context.AnswerWith(context.core().Run(+kThrow));
      },
      [&](Context& context, const Note&, Note&) { return pool.Answer(context, kThrow); }};
  for (const ProbeService::Handler& form : forms) {
    service_.SetScript(form);
    const absl::Status status = stub_->Script({}).Get().status();
    EXPECT_TRUE(Is(status, Code::kInternal, "threw an exception"));
    EXPECT_EQ(status.ToString().find("secret"), std::string::npos) << status;
  }
  EXPECT_EQ(log.LinesWith("a secret").size(), std::size(forms));
}

TEST_P(Calls, PrintedStatusEndsInWords) {
  Start();
  StopServer();
  absl::Status status;
  ASSERT_TRUE(Eventually([&] {
    status = stub_->Echo({}).Get().status();
    return ConnectFailureOf(status) == ConnectFailure::kNobodyListening;
  }));
  EXPECT_NE(status.ToString().find("='nobody listening']"), std::string::npos) << status;
  EXPECT_NE(status.ToString().find("='safe to retry']"), std::string::npos) << status;
}

TEST_P(Calls, PeersWithDifferentOptionsAgreeOnTheLesser) {
  for (const bool server_is_small : {true, false}) {
    server_options_.link.slot_size = server_is_small ? 300 : 65536;
    channel_options_.link.slot_size = server_is_small ? 65536 : 300;
    server_options_.link.receive_queue_depth = server_is_small ? 3 : 100;
    channel_options_.link.receive_queue_depth = server_is_small ? 100 : 3;
    server_options_.queue_depth = server_is_small ? 5 : 500;
    channel_options_.queue_depth = server_is_small ? 500 : 5;
    Start();
    EXPECT_EQ(channel_->connection()->queue_depth, 5);
    EXPECT_EQ(channel_->connection()->slot_size, 300);
    EXPECT_EQ(Pipeline(*channel_, 200, 16), 200);
  }
}

TEST_P(Calls, BulkSlotSizeHoldsWhereBulkDataIsCopied) {
  const bool copies = GetParam().transport != Transport::kRdma;
  server_options_.link.bulk_slot_size = 16384;
  for (const std::optional<int> asked : {std::optional<int>(), {256}, {8192}, {65536}}) {
    channel_options_.link.bulk_slot_size = asked;
    Start();
    EXPECT_EQ(channel_->connection()->slot_size,
              copies ? std::clamp(asked.value_or(0), 4096, 16384) : 4096);
    const Note note = Numbered(1, std::string(50'000, 'x'));
    EXPECT_EQ(Must(stub_->Echo(note).Get()).SerializeAsString(), note.SerializeAsString());
  }
}

TEST_P(Calls, LargestSlotsWork) {
  server_options_.link.slot_size = channel_options_.link.slot_size = 65536;
  Start();
  const Note largest = OfSize(65496);
  EXPECT_EQ(Must(stub_->Echo(largest, {.timeout = kWaitLimit}).Get()).data(), largest.data());
}

TEST_P(Calls, PipelinedCallsComeBackRight) {
  Start();
  EXPECT_EQ(Pipeline(*channel_, 2000, 64), 2000);
  EXPECT_EQ(service_.runs(), 2000);
}

TEST_P(Calls, SmallestQueuesKeepMoving) {
  const LinkOptions tiny = {.slot_size = 256,
                            .receive_queue_depth = 3,
                            .send_queue_depth = 1,
                            .inline_size = 0,
                            .rnr_retry_count = 0};
  server_options_.link = channel_options_.link = tiny;
  server_options_.poll.batch = channel_options_.poll.batch = 1;
  Start();
  EXPECT_EQ(Pipeline(*channel_, 500, 64), 500);
}

TEST_P(Calls, ThreadsShareOneChannel) {
  Start();
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int t = 0; t < 8; ++t) {
    threads.emplace_back([&, t] { EXPECT_EQ(Pipeline(*channel_, 200, 1 + t, t * 1000UL), 200); });
  }
  threads.clear();
  EXPECT_EQ(service_.runs(), 1600);
}

TEST_P(Calls, ConnectionThatHasBeenIdleIsServedBesideABusyOne) {
  Start();
  const Channel quiet = Must(Connect());
  Signal served;
  const std::jthread load([&] {
    while (!served.raised()) EXPECT_EQ(Pipeline(*channel_, 100, 16), 100);
  });
  EXPECT_TRUE(Eventually([&] { return service_.runs() > 1000; }));
  EXPECT_TRUE(Echoes(quiet));
  served.Raise();
}

}  // namespace
}  // namespace darpc::test
