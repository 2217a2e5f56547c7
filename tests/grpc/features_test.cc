// What differs between gRPC and darpc's own protocol, with darpc on both sides.

#include "darpc/statistics.h"
#include "darpc/v1/statistics.darpc.h"
#include "tests/support/bytes.h"
#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

// The server listens for both protocols, and the channel speaks gRPC.
class GrpcFeatures : public NetworkTest {
 protected:
  absl::StatusOr<Channel> ConnectByGrpc() const {
    return Channel::Connect("grpc://127.0.0.1:" + std::to_string(server_->port()),
                            channel_options_);
  }
  void StartByGrpc() {
    Serve();
    channel_ = Must(ConnectByGrpc());
    stub_.emplace(*channel_);
  }
};
DARPC_INSTANTIATE(GrpcFeatures, (std::vector{Network{"Tcp", Transport::kTcp, "127.0.0.1"}}));

TEST_P(GrpcFeatures, OnePortServesBothProtocolsWithTheSameHooksAndStatistics) {
  Record<std::pair<Protocol, std::string>> opened;
  server_options_.hooks.open = [&](Connection& c) {
    opened.Add({c.protocol(), std::string(c.greeting())});
  };
  channel_options_.greeting = std::string("a\0b", 3);
  StartByGrpc();
  EXPECT_TRUE(Echoes(*channel_));
  const Channel native = Must(Connect());
  EXPECT_TRUE(Echoes(native));
  EXPECT_EQ(channel_->connection().value().protocol, Protocol::kGrpc);
  EXPECT_EQ(opened.items(), (std::vector{std::pair(Protocol::kGrpc, channel_options_.greeting),
                                         std::pair(Protocol::kDarpc, channel_options_.greeting)}));
  const v1::ServerStatistics statistics = server_->statistics();
  EXPECT_EQ(
      std::ranges::find(statistics.methods(), "darpc.test.Probe/Echo", &v1::MethodStatistics::name)
          ->calls(),
      2);
  EXPECT_EQ(std::ranges::count(statistics.connections(), true, &v1::ConnectionStatistics::grpc), 1);
}

TEST_P(GrpcFeatures, SwitchedOffOrFullServerSaysSo) {
  server_options_.grpc = false;
  server_options_.max_connections = 1;
  Serve();
  EXPECT_TRUE(Is(ConnectByGrpc(), Code::kUnavailable, "gRPC is switched off"));
  server_options_.grpc = true;
  Start();
  EXPECT_TRUE(Is(ConnectByGrpc(), Code::kUnavailable, "max_connections"));
}

TEST_P(GrpcFeatures, RejectionByTheAcceptHookIsTheFirstCallsStatus) {
  server_options_.hooks.accept = [](Connection&) { return absl::PermissionDeniedError("not you"); };
  StartByGrpc();
  const absl::Status status = stub_->Echo({}).Get().status();
  EXPECT_TRUE(Is(status, Code::kPermissionDenied, "rejected by the server: not you"));
  EXPECT_FALSE(MayHaveRun(status));
  EXPECT_EQ(service_.runs(), 0);
}

TEST_P(GrpcFeatures, WhatGrpcCannotCarryIsNamed) {
  service_.SetScript([](Context& context, const Note& request, Note&) {
    if (request.number() == 1)
      return context.connection().GrantAccess(Blank(8), Access::kRead).status();
    context.reply_metadata().Add("line", "a\nb");
    return absl::OkStatus();
  });
  StartByGrpc();
  const Attachment attachment = {Blank(8)};
  EXPECT_TRUE(Is(stub_->Echo({}, {.attachments = {&attachment, 1}}).Get(), Code::kUnimplemented,
                 "gRPC cannot carry attachments"));
  EXPECT_TRUE(
      Is(stub_->Script(Numbered(1)).Get(), Code::kUnimplemented, "gRPC cannot carry regions"));
  EXPECT_TRUE(
      Is(Region::Open(*channel_, "handle"), Code::kUnimplemented, "gRPC cannot carry regions"));
  EXPECT_TRUE(Is(stub_->Script({}).Get(), Code::kInternal, "the metadata \"line\""));
  for (const Metadata& metadata :
       {Metadata{{"a b", "c"}}, Metadata{{"te", "c"}}, Metadata{{"a", "\xc3\xa9"}}}) {
    EXPECT_TRUE(Is(stub_->Echo({}, {.metadata = &metadata}).Get(), Code::kInvalidArgument,
                   "gRPC cannot carry the metadata"));
  }
}

TEST_P(GrpcFeatures, MetadataAndStatusArriveWhole) {
  absl::Status error = absl::AbortedError(" 100% \xe2\x98\xba\n ");
  error.SetPayload("type.googleapis.com/a.B", absl::Cord(absl::string_view("\0\xff", 2)));
  service_.SetScript([&](Context& context, const Note&, Note&) {
    context.reply_metadata() = context.metadata();
    context.SendInitialMetadata({{"first", "1"}});
    return error;
  });
  StartByGrpc();
  const Metadata sent = {{"Text", "a b"}, {"raw-bin", Pattern(5000)}, {"text", ""}};
  Metadata answer;
  EXPECT_EQ(stub_->Script({}, {.metadata = &sent, .reply_metadata = &answer}).Get().status(),
            error);
  EXPECT_EQ(answer,
            Metadata({{"first", "1"}, {"text", "a b"}, {"raw-bin", Pattern(5000)}, {"text", ""}}));

  const Channel native = Must(Connect());
  EXPECT_EQ(ProbeRpc::Stub(native).Script({}, {.reply_metadata = &answer}).Get().status(), error);
  EXPECT_EQ(answer, Metadata({{"first", "1"}}));
}

TEST_P(GrpcFeatures, GzipShrinksBothDirections) {
  channel_options_.gzip = true;
  StartByGrpc();
  for (const size_t size : {0, 2000, 32767, 900'000, 2'000'000}) {
    const Note note = Numbered(size, std::string(size, 'z'));
    EXPECT_TRUE(Must(stub_->Echo(note).Get()).data() == note.data()) << size;
  }
  const auto writes = [&] { return server_->statistics().connections(0).traffic().slots_sent(); };
  const uint64_t before = writes();
  EXPECT_TRUE(IsOk(stub_->Echo(Numbered(1, std::string(1'000'000, 'z'))).Get()));
  EXPECT_LT(writes() - before, 1'000'000 / 65536);
}

TEST_P(GrpcFeatures, LargeRequestsWaitForTheMemoryBudget) {
  server_options_.memory_budget = 16 << 20;
  StartByGrpc();
  std::vector<Future<Note>> calls(40);
  for (Future<Note>& call : calls) call = stub_->Hold(Numbered(1, Pattern(2 << 20)));
  for (size_t i = 0; i < calls.size(); ++i) {
    HeldCall held = service_.TakeHeld();
    EXPECT_LE(server_->statistics().memory_used(), 16 << 20);
    held.responder.Finish(absl::AbortedError("seen"));
  }
  for (Future<Note>& call : calls) EXPECT_TRUE(Is(call.Get(), Code::kAborted, "seen"));
}

TEST_P(GrpcFeatures, HealthPortServesNothingElse) {
  server_options_.keys = {{.secret = "a secret"}};
  server_options_.hooks.accept = [](Connection&) { return absl::PermissionDeniedError("nobody"); };
  server_options_.health_address = "127.0.0.1:0";
  Serve();
  const Channel probe = Must(Channel::Connect(server_->health_address()));
  EXPECT_TRUE(Is(ProbeRpc::Stub(probe).Echo({}).Get(), Code::kUnimplemented));
  EXPECT_TRUE(Is(v1::StatisticsRpc::Stub(probe).Get({}).Get(), Code::kUnimplemented));
  const std::string by_darpc = "tcp" + server_->health_address().substr(4);
  EXPECT_TRUE(Is(Channel::Connect(by_darpc), Code::kUnavailable, "it takes only gRPC"));
}

}  // namespace
}  // namespace darpc::test
