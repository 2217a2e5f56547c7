// A real channel against a server, or a proxy, whose answers are not what gRPC prescribes.

#include "tests/grpc/raw_http2.h"
#include "tests/support/probe_service.h"

namespace darpc::test {
namespace {

class FaultyGrpcServer : public testing::Test {
 protected:
  FaultyGrpcServer() {
    options_.lazy = true;
    options_.retry.max_retries = 0;  // The tests look at single attempts.
    options_.mode = ClientMode::kActive;
    options_.connect_timeout = options_.liveness_timeout = kWaitLimit;
  }

  Future<Note> Call() {
    if (!channel_.has_value()) {
      channel_ =
          Must(Channel::Connect("grpc://127.0.0.1:" + std::to_string(listener_.port()), options_));
      server_.emplace(listener_.Accept());
      EXPECT_EQ(server_->socket().Read(NGHTTP2_CLIENT_MAGIC_LEN), NGHTTP2_CLIENT_MAGIC);
      EXPECT_TRUE(server_->Write(http2::Frame(NGHTTP2_SETTINGS, 0, 0)));
    }
    Future<Note> call = ProbeRpc::Stub(*channel_).Echo({});
    stream_ = server_->NextOfType(NGHTTP2_HEADERS).stream;
    return call;
  }

  // `frames` makes the answer for a stream.
  template <typename Frames>
  absl::Status Outcome(Frames frames) {
    Future<Note> call = Call();
    EXPECT_TRUE(server_->Write(frames()));
    return call.Get().status();
  }

  std::string Head() const {
    return http2::HeadersFrame(stream_, {{":status", "200"}, {"content-type", "application/grpc"}});
  }
  std::string Data(const std::string& data) const {
    return http2::DataFrames(stream_, data, /*end=*/false);
  }
  std::string Last(const http2::Headers& headers) const {
    return http2::HeadersFrame(stream_, headers, NGHTTP2_FLAG_END_STREAM);
  }

  const RawSocket listener_{Must(internal::tcp::ListenOn(RawSocket::Loopback(0), 4))};
  ChannelOptions options_;
  std::optional<Channel> channel_;
  std::optional<RawHttp2> server_;
  uint32_t stream_ = 0;
};

TEST_F(FaultyGrpcServer, WrongAnswersFailOnlyTheirCall) {
  const std::string note = http2::Prefixed("");
  const http2::Headers ok = {{"grpc-status", "0"}};
  EXPECT_TRUE(Is(Outcome([&] { return Head() + Last(ok); }), Code::kInternal, "sent none"));
  EXPECT_TRUE(Is(Outcome([&] { return Head() + Data(note + note) + Last(ok); }), Code::kInternal,
                 "sent more"));
  EXPECT_TRUE(Is(Outcome([&] { return Head() + Data(note.substr(1)) + Last(ok); }), Code::kInternal,
                 "cut short"));
  EXPECT_TRUE(Is(Outcome([&] { return Head() + Data(note) + Last({{"a", "b"}}); }), Code::kInternal,
                 "without a grpc-status"));
  EXPECT_TRUE(Is(Outcome([&] {
                   return Head() + Last({{"grpc-status", "99"}, {"grpc-message", "100% %41%4"}});
                 }),
                 Code::kUnknown, "100% A%4"));
  EXPECT_TRUE(IsOk(Outcome([&] { return Head() + Data(note) + Last(ok); })));
}

TEST_F(FaultyGrpcServer, HttpErrorsAndResetsHaveTheSpecifiedCodes) {
  for (const auto& [http, code] : std::map<std::string, Code>{{"200", Code::kUnknown},
                                                              {"401", Code::kUnauthenticated},
                                                              {"404", Code::kUnimplemented},
                                                              {"503", Code::kUnavailable}}) {
    const http2::Headers page = {{":status", http}, {"content-type", "text/html"}};
    EXPECT_TRUE(Is(Outcome([&] { return Last(page); }), code, "HTTP status " + http));
  }
  EXPECT_TRUE(Is(Outcome([&] { return http2::ResetFrame(stream_); }), Code::kCancelled));
  const absl::Status broken = Outcome([&] { return http2::ResetFrame(stream_, NGHTTP2_NO_ERROR); });
  EXPECT_TRUE(Is(broken, Code::kInternal));
  EXPECT_TRUE(MayHaveRun(broken));
  const absl::Status refused =
      Outcome([&] { return http2::ResetFrame(stream_, NGHTTP2_REFUSED_STREAM); });
  EXPECT_TRUE(Is(refused, Code::kUnavailable));
  EXPECT_FALSE(MayHaveRun(refused));
}

TEST_F(FaultyGrpcServer, GoAwayLosesOnlyTheLaterCalls) {
  Future<Note> accepted = Call();
  Future<Note> later = Call();
  stream_ = 1;
  ASSERT_TRUE(server_->Write(
      http2::Frame(NGHTTP2_GOAWAY, 0, 0, http2::BigEndian(1, 4) + http2::BigEndian(0, 4))));
  EXPECT_FALSE(MayHaveRun(later.Get().status()));
  ASSERT_TRUE(server_->Write(Head() + Data(http2::Prefixed("")) + Last({{"grpc-status", "0"}})));
  EXPECT_TRUE(IsOk(accepted.Get()));
}

TEST_F(FaultyGrpcServer, SilentServerIsGivenUpWithoutAPing) {
  options_.liveness_timeout = absl::Milliseconds(500);
  EXPECT_TRUE(Is(Call().Get(), Code::kUnavailable, "liveness timeout"));
  EXPECT_LT(server_->NextOfType(NGHTTP2_PING).type, 0);
}

}  // namespace
}  // namespace darpc::test
