// A darpc channel against servers that darpc did not write: gRPC's interoperability cases, and
// etcd.
//
//   darpc_interop_client --gtest_filter=SUITE.* ADDRESS [CA_FILE]

#include <array>

#include "etcd.darpc.h"
#include "grpc/testing/test.darpc.h"
#include "tests/support/checks.h"

namespace darpc::test {
namespace {

namespace gt = ::grpc::testing;

constexpr std::array kRequestSizes = {27182, 8, 1828, 45904};
constexpr std::array kResponseSizes = {31415, 9, 2653, 58979};
constexpr CallOptions kBounded = {.timeout = kWaitLimit};

std::vector<std::string> arguments;

Channel Open(ChannelOptions options = {.liveness_timeout = kWaitLimit}) {
  options.connect_timeout = kWaitLimit;
  if (arguments.size() > 1) options.tls = ClientTls{.ca_file = arguments[1]};
  return Must(Channel::Connect(arguments.at(0), options));
}

template <typename Request>
Request WithPayload(int size) {
  Request request;
  request.mutable_payload()->mutable_body()->resize(size);
  return request;
}

gt::SimpleRequest LargeRequest() {
  auto request = WithPayload<gt::SimpleRequest>(271828);
  request.set_response_size(314159);
  return request;
}

gt::StreamingOutputCallRequest Asking(int response_size, int request_size = 0) {
  auto request = WithPayload<gt::StreamingOutputCallRequest>(request_size);
  request.add_response_parameters()->set_size(response_size);
  return request;
}

int NextSize(Reader<gt::StreamingOutputCallResponse>& stream) {
  const std::optional<gt::StreamingOutputCallResponse> response = Must(stream.Read().Get());
  return response.has_value() ? static_cast<int>(response->payload().body().size()) : -1;
}

class Interop : public testing::Test {
 protected:
  const Channel channel_ = Open();
  const gt::TestServiceRpc::Stub stub_{channel_};
};

TEST_F(Interop, EmptyUnary) { EXPECT_TRUE(IsOk(stub_.EmptyCall({}, kBounded).Get().status())); }

TEST_F(Interop, LargeUnary) {
  EXPECT_TRUE(Must(stub_.UnaryCall(LargeRequest(), kBounded).Get()).payload().body() ==
              std::string(314159, '\0'));
}

TEST_F(Interop, ConcurrentLargeUnary) {
  std::vector<Future<gt::SimpleResponse>> calls(100);
  for (auto& call : calls) call = stub_.UnaryCall(LargeRequest(), kBounded);
  for (auto& call : calls) EXPECT_EQ(Must(call.Get()).payload().body().size(), 314159);
}

TEST_F(Interop, CompressedUnary) {
  gt::SimpleRequest request = LargeRequest();
  request.mutable_response_compressed()->set_value(true);
  const gt::TestServiceRpc::Stub stub(Open({.gzip = true}));
  EXPECT_EQ(Must(stub.UnaryCall(request, kBounded).Get()).payload().body().size(), 314159);
}

TEST_F(Interop, ClientStreaming) {
  auto stream = stub_.StreamingInputCall(kBounded);
  for (const int size : kRequestSizes)
    ASSERT_TRUE(IsOk(stream.Write(WithPayload<gt::StreamingInputCallRequest>(size)).Get()));
  EXPECT_EQ(Must(stream.Finish().Get()).aggregated_payload_size(), 74922);
}

TEST_F(Interop, ServerStreaming) {
  gt::StreamingOutputCallRequest request;
  for (const int size : kResponseSizes) request.add_response_parameters()->set_size(size);
  auto stream = stub_.StreamingOutputCall(request, kBounded);
  for (const int size : kResponseSizes) EXPECT_EQ(NextSize(stream), size);
  EXPECT_EQ(NextSize(stream), -1);
}

TEST_F(Interop, CompressedStreaming) {
  const gt::TestServiceRpc::Stub stub(Open({.gzip = true}));
  auto upload = stub.StreamingInputCall(kBounded);
  gt::StreamingOutputCallRequest request;
  for (size_t i = 0; i < kRequestSizes.size(); ++i) {
    ASSERT_TRUE(
        IsOk(upload.Write(WithPayload<gt::StreamingInputCallRequest>(kRequestSizes[i])).Get()));
    gt::ResponseParameters& wanted = *request.add_response_parameters();
    wanted.set_size(kResponseSizes[i]);
    wanted.mutable_compressed()->set_value(i % 2 == 0);
  }
  EXPECT_EQ(Must(upload.Finish().Get()).aggregated_payload_size(), 74922);

  auto download = stub.StreamingOutputCall(request, kBounded);
  for (const int size : kResponseSizes) EXPECT_EQ(NextSize(download), size);
  EXPECT_EQ(NextSize(download), -1);
}

TEST_F(Interop, PingPong) {
  auto stream = stub_.FullDuplexCall(kBounded);
  for (size_t i = 0; i < kRequestSizes.size(); ++i) {
    ASSERT_TRUE(IsOk(stream.Write(Asking(kResponseSizes[i], kRequestSizes[i])).Get()));
    EXPECT_EQ(NextSize(stream), kResponseSizes[i]);
  }
  EXPECT_TRUE(IsOk(stream.Finish().Get()));
}

TEST_F(Interop, EmptyStream) {
  auto stream = stub_.FullDuplexCall(kBounded);
  EXPECT_TRUE(IsOk(stream.CloseWrites().Get()));
  EXPECT_EQ(NextSize(stream), -1);
}

TEST_F(Interop, CustomMetadata) {
  const Metadata sent = {{"x-grpc-test-echo-initial", "test_initial_metadata_value"},
                         {"x-grpc-test-echo-trailing-bin", "\xab\xab\xab"}};
  Metadata answer;
  const CallOptions options = {.timeout = kWaitLimit, .metadata = &sent, .reply_metadata = &answer};
  EXPECT_TRUE(IsOk(stub_.UnaryCall(LargeRequest(), options).Get()));
  EXPECT_EQ(std::exchange(answer, {}), sent);
  auto stream = stub_.FullDuplexCall(options);
  EXPECT_TRUE(IsOk(stream.Write(Asking(314159, 271828)).Get()));
  EXPECT_TRUE(IsOk(stream.Finish().Get()));
  EXPECT_EQ(answer, sent);
}

TEST_F(Interop, StatusCodeMessageAndDetails) {
  for (const char* text :
       {"test status message",
        "\t\ntest with whitespace\r\nand Unicode BMP \u263a and non-BMP \U0001f608\t\n"}) {
    gt::SimpleRequest request;
    request.mutable_response_status()->set_code(2);
    request.mutable_response_status()->set_message(text);
    absl::Status expected = absl::UnknownError(text);
    expected.SetPayload(
        "type.googleapis.com/grpc.testing.EchoStatus",
        absl::Cord(absl::string_view(request.response_status().SerializeAsString())));
    EXPECT_EQ(stub_.UnaryCall(request, kBounded).Get().status(), expected);

    gt::StreamingOutputCallRequest streamed;
    *streamed.mutable_response_status() = request.response_status();
    auto stream = stub_.FullDuplexCall(kBounded);
    stream.Write(streamed).Detach();
    EXPECT_EQ(stream.Finish().Get(), expected);
  }
}

TEST_F(Interop, UnimplementedMethodAndService) {
  EXPECT_TRUE(Is(stub_.UnimplementedCall({}, kBounded).Get(), Code::kUnimplemented));
  EXPECT_TRUE(Is(gt::UnimplementedServiceRpc::Stub(channel_).UnimplementedCall({}, kBounded).Get(),
                 Code::kUnimplemented));
}

TEST_F(Interop, CancelAfterBegin) {
  auto stream = stub_.StreamingInputCall(kBounded);
  stream.Cancel();
  EXPECT_TRUE(Is(stream.Finish().Get(), Code::kCancelled));
  EXPECT_TRUE(IsOk(stub_.EmptyCall({}, kBounded).Get().status()));
}

TEST_F(Interop, CancelAfterFirstResponse) {
  auto stream = stub_.FullDuplexCall(kBounded);
  ASSERT_TRUE(IsOk(stream.Write(Asking(31415, 27182)).Get()));
  EXPECT_EQ(NextSize(stream), 31415);
  stream.Cancel();
  EXPECT_TRUE(Is(stream.Read().Get(), Code::kCancelled));
}

TEST_F(Interop, TimeoutOnSleepingServer) {
  auto stream = stub_.FullDuplexCall({.timeout = absl::Milliseconds(1)});
  stream.Write(WithPayload<gt::StreamingOutputCallRequest>(27182)).Detach();
  EXPECT_TRUE(Is(stream.Read().Get(), Code::kDeadlineExceeded));
}

// gRPC's server would close the connection at the third ping.
TEST_F(Interop, LivenessChecksDoNotOffendTheServer) {
  gt::StreamingOutputCallRequest request = Asking(1);
  request.mutable_response_parameters(0)->set_interval_us(4'000'000);
  auto stream = gt::TestServiceRpc::Stub(Open({.liveness_timeout = absl::Seconds(4)}))
                    .StreamingOutputCall(request, kBounded);
  EXPECT_EQ(NextSize(stream), 1);
}

TEST(Etcd, PutsGetsAndWatchesKeys) {
  const Channel channel = Open();
  auto watch = etcdserverpb::WatchRpc::Stub(channel).Watch(kBounded);
  etcdserverpb::WatchRequest request;
  request.mutable_create_request()->set_key("colour");
  ASSERT_TRUE(IsOk(watch.Write(request).Get()));
  EXPECT_TRUE(Must(watch.Read().Get()).value().created());

  const etcdserverpb::KVRpc::Stub keys(channel);
  for (const std::string& value : {std::string("red"), std::string(1'000'000, 'b')}) {
    etcdserverpb::PutRequest put;
    put.set_key("colour");
    put.set_value(value);
    ASSERT_TRUE(IsOk(keys.Put(put, kBounded).Get().status()));
    etcdserverpb::RangeRequest get;
    get.set_key("colour");
    EXPECT_TRUE(Must(keys.Range(get, kBounded).Get()).kvs().at(0).value() == value);
    EXPECT_TRUE(Must(watch.Read().Get()).value().events().at(0).kv().value() == value);
  }
  EXPECT_TRUE(Is(keys.Put({}, kBounded).Get(), Code::kInvalidArgument, "key is not provided"));
}

}  // namespace
}  // namespace darpc::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  darpc::test::arguments.assign(argv + 1, argv + argc);
  return RUN_ALL_TESTS();
}
