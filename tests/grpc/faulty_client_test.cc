// A gRPC client that breaks the rules, or goes to the limits, against a real server.

#include "darpc/statistics.h"
#include "gmock/gmock.h"
#include "tests/grpc/raw_http2.h"
#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

using http2::DataFrames;
using http2::HeadersFrame;
using http2::Prefixed;
using http2::Request;
using testing::HasSubstr;

constexpr char kEchoPath[] = "/darpc.test.Probe/Echo";
constexpr char kHoldPath[] = "/darpc.test.Probe/Hold";

// These are values of a HealthCheckResponse.
constexpr char kServing[] = "\x08\x01";
constexpr char kNotServing[] = "\x08\x02";

class FaultyGrpcClient : public NetworkTest {
 protected:
  void Open() {
    Serve();
    client_.emplace(RawHttp2::ClientOf(server_->port()));
  }

  void OpenHealthPort() {
    const std::string address = server_->health_address();
    client_.emplace(RawHttp2::ClientOf(std::stoi(address.substr(address.rfind(':') + 1))));
  }

  RawHttp2::Answer Ask(const http2::Headers& headers, const std::string& data) {
    stream_ += 2;
    EXPECT_TRUE(client_->Write(HeadersFrame(stream_, headers) + DataFrames(stream_, data)));
    return client_->AnswerOn(stream_);
  }

  // Also checks that no handler has run, and that the connection still works.
  void ExpectRefusal(const http2::Headers& headers, const std::string& data, Code code,
                     const std::string& text) {
    const int runs = service_.runs();
    RawHttp2::Answer answer = Ask(headers, data);
    EXPECT_EQ(answer.headers["grpc-status"], std::to_string(static_cast<int>(code))) << text;
    EXPECT_THAT(answer.headers["grpc-message"], HasSubstr(text));
    EXPECT_EQ(service_.runs(), runs) << text;
    EXPECT_EQ(Ask(Request(kEchoPath), note_).data, note_) << text;
  }

  void TearDown() override {
    client_.reset();
    NetworkTest::TearDown();
  }

  const std::string note_ = Prefixed(Numbered(7).SerializeAsString());
  std::optional<RawHttp2> client_;
  uint32_t stream_ = 1;
};
DARPC_INSTANTIATE(FaultyGrpcClient, (std::vector{Network{"Tcp", Transport::kTcp, "127.0.0.1"}}));

TEST_P(FaultyGrpcClient, MalformedRequestsAreNamed) {
  Open();
  const http2::Headers echo = Request(kEchoPath);
  ExpectRefusal(Request("/no.Such/Method"), note_, Code::kUnimplemented,
                "no method /no.Such/Method");
  ExpectRefusal(echo, "", Code::kUnimplemented, "the call has none");
  ExpectRefusal(echo, note_ + note_, Code::kUnimplemented, "the call has more");
  ExpectRefusal(echo, note_.substr(0, 3), Code::kInternal, "cut short");
  ExpectRefusal(echo, note_.substr(0, 6), Code::kInternal, "cut short");
  ExpectRefusal(echo, Prefixed("\xff"), Code::kInvalidArgument, "not a valid darpc.test.Note");
  ExpectRefusal(echo, '\0' + http2::BigEndian(UINT32_MAX, 4), Code::kResourceExhausted,
                "max_message_size");
  ExpectRefusal(Request(kEchoPath, {{"grpc-timeout", "soon"}}), note_, Code::kInternal,
                "grpc-timeout");
  ExpectRefusal(Request(kEchoPath, {{"grpc-timeout", "0n"}}), note_, Code::kDeadlineExceeded,
                "deadline");
  ExpectRefusal(Request(kEchoPath, {{"a-bin", "?"}}), note_, Code::kInternal,
                "a-bin is not base64");
  ExpectRefusal(Request(kEchoPath, {{"a", std::string(9000, 'a')}}), note_,
                Code::kResourceExhausted, "the limit is 8192");
}

TEST_P(FaultyGrpcClient, CallWhoseRequestNeverComesEndsAtItsDeadlineAndFreesItsPlace) {
  server_options_.queue_depth = server_options_.max_unfinished_calls = 1;
  Open();
  const std::string large = Prefixed(Numbered(7, std::string(1 << 20, 'n')).SerializeAsString());
  for (const std::string& start : {std::string(), note_.substr(0, 6), large.substr(0, 9000)}) {
    stream_ += 2;
    ASSERT_TRUE(
        client_->Write(HeadersFrame(stream_, Request(kEchoPath, {{"grpc-timeout", "20m"}})) +
                       DataFrames(stream_, start, /*end=*/false)));
    EXPECT_EQ(client_->AnswerOn(stream_).headers["grpc-status"], "4");
    EXPECT_EQ(Ask(Request(kEchoPath), note_).data, note_);
  }
}

TEST_P(FaultyGrpcClient, OtherHttpGetsAnHttpError) {
  Open();
  http2::Headers headers = Request(kEchoPath);
  headers.back().second = "application/json";
  EXPECT_EQ(Ask(headers, "{}").headers[":status"], "415");
  headers.front().second = "PUT";
  EXPECT_EQ(Ask(headers, "{}").headers[":status"], "405");
}

TEST_P(FaultyGrpcClient, BinaryMetadataMayBePaddedOrJoined) {
  Record<Metadata> seen;
  service_.SetScript([&](Context& context, const Note&, Note&) {
    seen.Add(context.metadata());
    return absl::OkStatus();
  });
  Open();
  Ask(Request("/darpc.test.Probe/Script",
              {{"a-bin", "AA==,AQ"}, {"te", "trailers"}, {"grpc-timeout", "99999999H"}}),
      note_);
  EXPECT_EQ(seen.items(), std::vector{Metadata({{"a-bin", {"\0", 1}}, {"a-bin", "\1"}})});
}

TEST_P(FaultyGrpcClient, InflatedSizeIsBounded) {
  server_options_.max_message_size = 1 << 20;
  Open();
  const http2::Headers gzip = Request(kEchoPath, {{"grpc-encoding", "gzip"}});
  const std::string bomb = http2::Gzip(Numbered(1, std::string(2 << 20, 'z')).SerializeAsString());
  ExpectRefusal(gzip, Prefixed(bomb, true), Code::kResourceExhausted, "the inflated message is");
  const std::string modest = bomb.substr(0, bomb.size() - 4) + std::string("\0\0\1\0", 4);
  ExpectRefusal(gzip, Prefixed(modest, true), Code::kInternal, "not valid gzip");
  std::string damaged = http2::Gzip(Numbered(7).SerializeAsString());
  damaged[damaged.size() - 5] ^= 1;
  ExpectRefusal(gzip, Prefixed(damaged, true), Code::kInternal, "not valid gzip");
  ExpectRefusal(Request(kEchoPath), Prefixed(bomb, true), Code::kInternal, "compressed flag");
  ExpectRefusal(Request(kEchoPath, {{"grpc-encoding", "snappy"}}), Prefixed("x", true),
                Code::kUnimplemented, "gzip");
  EXPECT_EQ(Ask(gzip, Prefixed(http2::Gzip(""), true)).data, Prefixed(""));
  EXPECT_EQ(Ask(gzip, Prefixed(http2::Gzip(note_.substr(5)), true)).data, note_);
}

TEST_P(FaultyGrpcClient, HeadersThatExpandFromTheTableAreBounded) {
  Open();
  std::string frame = HeadersFrame(1, Request(kEchoPath)).substr(9);
  frame += '\x40' + http2::HpackString("big") + http2::HpackString(std::string(3000, 'b'));
  frame += std::string(10'000, '\xbe');  // Each byte repeats that header.
  ASSERT_TRUE(client_->Write(http2::Frame(NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, 1, frame)));
  EXPECT_EQ(client_->AnswerOn(1).headers["reset"], "ENHANCE_YOUR_CALM");
  EXPECT_EQ(Ask(Request(kEchoPath), note_).data, note_);
}

TEST_P(FaultyGrpcClient, StreamsBeyondTheLimitAreRefused) {
  server_options_.queue_depth = server_options_.max_unfinished_calls = 2;
  Open();
  for (const uint32_t stream : {1, 3, 5}) {
    ASSERT_TRUE(
        client_->Write(HeadersFrame(stream, Request(kHoldPath)) + DataFrames(stream, note_)));
  }
  EXPECT_EQ(client_->AnswerOn(5).headers["reset"], "REFUSED_STREAM");
  EXPECT_TRUE(Eventually([&] { return service_.held() == 2; }));
}

TEST_P(FaultyGrpcClient, ResetCallsCountUntilTheirHandlersAnswer) {
  server_options_.max_unfinished_calls = 8;
  Open();
  for (size_t held = 1; held <= 8; ++held) {
    stream_ += 2;
    ASSERT_TRUE(
        client_->Write(HeadersFrame(stream_, Request(kHoldPath)) + DataFrames(stream_, note_)));
    ASSERT_TRUE(Eventually([&] { return service_.held() == held; }));
    ASSERT_TRUE(client_->Write(http2::ResetFrame(stream_)));
  }
  EXPECT_THAT(Ask(Request(kHoldPath), note_).headers["grpc-message"],
              HasSubstr("max_unfinished_calls"));
  const HeldCall first = service_.TakeHeld();
  EXPECT_TRUE(Eventually([&] { return first.told_of_cancel->load(); }));
}

TEST_P(FaultyGrpcClient, ThousandsOfHonestResetsKeepTheConnection) {
  Open();
  std::string frames;
  for (int i = 0; i < 30'000; ++i) {
    stream_ += 2;
    frames += HeadersFrame(stream_, Request(kEchoPath)) + http2::ResetFrame(stream_);
  }
  ASSERT_TRUE(client_->Write(frames));
  EXPECT_EQ(Ask(Request(kEchoPath), note_).data, note_);
}

TEST_P(FaultyGrpcClient, FloodOfResetsEndsTheConnection) {
  Open();
  const int stream = 1'000'001;  // The numbers that it skips earn no resets.
  std::string frames = HeadersFrame(stream, Request(kEchoPath));
  for (int i = 0; i < 200'000; ++i) frames += http2::ResetFrame(stream);
  static_cast<void>(client_->Write(frames));
  EXPECT_THAT(client_->NextOfType(NGHTTP2_GOAWAY).payload, HasSubstr("more resets than calls"));
}

TEST_P(FaultyGrpcClient, SmallRequestInTwoFramesIsTakenWheneverAWholeOneIs) {
  server_options_.memory_budget = 2 << 20;
  Open();
  const std::string note = Prefixed(Numbered(7, std::string(3000, 'n')).SerializeAsString());
  // This client ignores the pause, and so comes to hold more than its share.
  while (server_->statistics().memory_used() < 1'200'000) {
    const size_t held = service_.held();
    stream_ += 2;
    ASSERT_TRUE(
        client_->Write(HeadersFrame(stream_, Request(kHoldPath)) + DataFrames(stream_, note)));
    ASSERT_TRUE(Eventually([&] { return service_.held() > held; }));
  }
  const size_t held = service_.held();
  stream_ += 2;
  ASSERT_TRUE(client_->Write(HeadersFrame(stream_, Request(kHoldPath)) +
                             DataFrames(stream_, note.substr(0, 100), /*end=*/false) +
                             DataFrames(stream_, note.substr(100))));
  EXPECT_TRUE(Eventually([&] { return service_.held() > held; }));
}

TEST_P(FaultyGrpcClient, DrainingServerStaysUntilASlowClientHasReadItsReply) {
  constexpr size_t kSize = 1 << 20;
  service_.SetScript([](Context&, const Note&, Note& reply) {
    reply.set_data(std::string(kSize, 'r'));
    return absl::OkStatus();
  });
  Open();
  const std::string window = http2::BigEndian(2 * kSize, 4);
  ASSERT_TRUE(client_->Write(HeadersFrame(1, Request("/darpc.test.Probe/Script")) +
                             http2::Frame(NGHTTP2_WINDOW_UPDATE, 0, 0, window) +
                             http2::Frame(NGHTTP2_WINDOW_UPDATE, 0, 1, window) +
                             DataFrames(1, note_)));
  ASSERT_TRUE(Eventually([&] { return service_.runs() == 1; }));
  server_->Shutdown(kWaitLimit);
  EXPECT_FALSE(server_->Wait(absl::Milliseconds(100)));
  EXPECT_GT(client_->AnswerOn(1).data.size(), kSize);
}

TEST_P(FaultyGrpcClient, IdleConnectionsDoNotBlockTheHealthPort) {
  server_options_.health_address = "127.0.0.1:0";
  Serve();
  const std::string address = server_->health_address();
  std::vector<RawHttp2> idle;
  while (idle.size() < 300) {
    RawHttp2& client =
        idle.emplace_back(RawHttp2::ClientOf(std::stoi(address.substr(address.rfind(':') + 1))));
    ASSERT_EQ(client.NextOfType(NGHTTP2_SETTINGS).type, NGHTTP2_SETTINGS);
  }
  EXPECT_TRUE(
      Is(ProbeRpc::Stub(Must(Channel::Connect(address))).Echo({}).Get(), Code::kUnimplemented));
}

TEST_P(FaultyGrpcClient, HealthPortAnswersWhileTheServerDrains) {
  server_options_.health_address = "127.0.0.1:0";
  Start();
  const Future<Note> held = stub_->Hold({});
  ASSERT_TRUE(Eventually([&] { return service_.held() == 1; }));
  server_->Shutdown(kWaitLimit);
  OpenHealthPort();
  EXPECT_EQ(Ask(Request("/grpc.health.v1.Health/Check"), Prefixed("")).data, Prefixed(kNotServing));
}

TEST_P(FaultyGrpcClient, WatcherOnTheHealthPortHearsOfAStuckCoreAndOfItsRecovery) {
  const LogCapture log;
  Signal release;
  service_.SetScript([&](Context&, const Note&, Note&) {
    return release.Await() ? absl::OkStatus() : absl::AbortedError("never released");
  });
  server_options_.health_address = "127.0.0.1:0";
  server_options_.stuck_timeout = absl::Milliseconds(100);
  Start();
  OpenHealthPort();
  ASSERT_TRUE(client_->Write(HeadersFrame(1, Request("/grpc.health.v1.Health/Watch")) +
                             DataFrames(1, Prefixed(""))));
  EXPECT_EQ(client_->NextOfType(NGHTTP2_DATA).payload, Prefixed(kServing));
  const Future<Note> stuck = stub_->Script({});
  EXPECT_EQ(client_->NextOfType(NGHTTP2_DATA).payload, Prefixed(kNotServing));
  release.Raise();
  EXPECT_EQ(client_->NextOfType(NGHTTP2_DATA).payload, Prefixed(kServing));
}

TEST_P(FaultyGrpcClient, BothVersionsOfReflectionListTheServices) {
  Open();
  for (const std::string version : {"v1", "v1alpha"}) {
    const std::string list_services("\x3a\0", 2);
    const std::string service = "/grpc.reflection." + version + ".ServerReflection";
    EXPECT_THAT(Ask(Request(service + "/ServerReflectionInfo"), Prefixed(list_services)).data,
                HasSubstr("darpc.test.Probe"));
  }
}

TEST_P(FaultyGrpcClient, PingIsAnsweredWhileAHandlerBlocks) {
  Signal entered;
  Signal release;
  service_.SetScript([&](Context&, const Note&, Note&) {
    entered.Raise();
    return release.Await() ? absl::OkStatus() : absl::AbortedError("never released");
  });
  Open();
  ASSERT_TRUE(
      client_->Write(HeadersFrame(1, Request("/darpc.test.Probe/Script")) + DataFrames(1, note_)));
  ASSERT_TRUE(entered.Await());
  ASSERT_TRUE(client_->Write(http2::Frame(NGHTTP2_PING, 0, 0, "12345678")));
  EXPECT_EQ(client_->NextOfType(NGHTTP2_PING).payload, "12345678");
  release.Raise();
  EXPECT_EQ(client_->AnswerOn(1).headers["grpc-status"], "0");
}

TEST_P(FaultyGrpcClient, ShutdownSendsAGoAwayAndFinishesTheAcceptedCall) {
  Open();
  ASSERT_TRUE(client_->Write(HeadersFrame(1, Request(kHoldPath)) + DataFrames(1, note_)));
  HeldCall held = service_.TakeHeld();
  server_->Shutdown(kWaitLimit);
  EXPECT_EQ(client_->NextOfType(NGHTTP2_GOAWAY).payload, http2::BigEndian(1, 4) +
                                                             http2::BigEndian(NGHTTP2_NO_ERROR, 4) +
                                                             "the server is shutting down");
  held.Answer();
  EXPECT_EQ(client_->AnswerOn(1).data, note_);
  EXPECT_TRUE(server_->Wait(kWaitLimit));
}

TEST_P(FaultyGrpcClient, StalledPrefaceIsDroppedAndAnIdleClientIsNot) {
  server_options_.handshake_timeout = absl::Milliseconds(300);
  Open();
  EXPECT_EQ(client_->NextOfType(NGHTTP2_SETTINGS).type, NGHTTP2_SETTINGS);
  const RawSocket stalled = RawSocket::To(server_->port());
  ASSERT_TRUE(stalled.Write("PRI * "));
  stalled.ReadToEnd();
  EXPECT_EQ(Ask(Request(kEchoPath), note_).data, note_);
}

}  // namespace
}  // namespace darpc::test
