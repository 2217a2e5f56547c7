// The cases of gRPC's interoperability suite that need no HTTP/2, compression or credentials, on
// gRPC's own test.proto. darpc has one set of reply metadata, so it stands for gRPC's two.

#include <array>

#include "grpc/testing/test.darpc.h"
#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

namespace interop = ::grpc::testing;

using OutputRequest = interop::StreamingOutputCallRequest;
using OutputResponse = interop::StreamingOutputCallResponse;

constexpr std::array kRequestSizes = {27182, 8, 1828, 45904};
constexpr std::array kResponseSizes = {31415, 9, 2653, 58979};

class InteropService final : public interop::TestServiceRpc::Service {
 public:
  absl::Status EmptyCall(Context&, const interop::Empty&, interop::Empty&) override {
    return absl::OkStatus();
  }

  absl::Status UnaryCall(Context& context, const interop::SimpleRequest& request,
                         interop::SimpleResponse& reply) override {
    context.reply_metadata() = context.metadata();
    reply.mutable_payload()->mutable_body()->resize(request.response_size());
    return AsAsked(request.response_status());
  }

  absl::Status CacheableUnaryCall(Context& context, const interop::SimpleRequest& request,
                                  interop::SimpleResponse& reply) override {
    return UnaryCall(context, request, reply);
  }

  absl::Status StreamingOutputCall(Context& context, const OutputRequest& request,
                                   Writer<OutputResponse>& replies) override {
    co_return co_await Respond(context, request, replies);
  }

  absl::Status StreamingInputCall(Context&, Reader<interop::StreamingInputCallRequest>& requests,
                                  interop::StreamingInputCallResponse& reply) override {
    for (;;) {
      const auto request = co_await requests.Read();
      if (!request.ok() || !request->has_value()) co_return request.status();
      const auto size = static_cast<int>((*request)->payload().body().size());
      reply.set_aggregated_payload_size(reply.aggregated_payload_size() + size);
    }
  }

  absl::Status FullDuplexCall(Context& context, Reader<OutputRequest>& requests,
                              Writer<OutputResponse>& replies) override {
    context.reply_metadata() = context.metadata();
    for (;;) {
      const auto request = co_await requests.Read();
      if (!request.ok() || !request->has_value()) co_return request.status();
      const absl::Status status = co_await Respond(context, **request, replies);
      if (!status.ok()) co_return status;
    }
  }

  absl::Status HalfDuplexCall(Context& context, Reader<OutputRequest>& requests,
                              Writer<OutputResponse>& replies) override {
    OutputRequest all;
    for (;;) {
      const auto request = co_await requests.Read();
      if (!request.ok()) co_return request.status();
      if (!request->has_value()) co_return co_await Respond(context, all, replies);
      all.MergeFrom(**request);
    }
  }

 private:
  static absl::Status AsAsked(const interop::EchoStatus& status) {
    return {static_cast<Code>(status.code()), status.message()};
  }

  static Task<> Respond(Context& context, const OutputRequest& request,
                        Writer<OutputResponse>& replies) {
    for (const interop::ResponseParameters& parameters : request.response_parameters()) {
      absl::Status status =
          co_await context.core().Sleep(absl::Microseconds(parameters.interval_us()));
      OutputResponse response;
      response.mutable_payload()->mutable_body()->resize(parameters.size());
      if (status.ok()) status = co_await replies.Write(response);
      if (!status.ok()) co_return status;
    }
    co_return AsAsked(request.response_status());
  }
};

class Interop : public NetworkTest {
 protected:
  static constexpr int kLargeRequest = 271828;
  static constexpr int kLargeResponse = 314159;

  void SetUp() override {
    server_ = Must(Server::Start(GetParam().AddressOf(0), {&interop_}, server_options_));
    channel_ = Must(Connect());
  }

  interop::TestServiceRpc::Stub stub() const { return interop::TestServiceRpc::Stub(*channel_); }

  static interop::SimpleRequest Large() {
    interop::SimpleRequest request;
    request.set_response_size(kLargeResponse);
    request.mutable_payload()->mutable_body()->resize(kLargeRequest);
    return request;
  }

  static OutputRequest Asking(int response_size, int request_size) {
    OutputRequest request;
    request.add_response_parameters()->set_size(response_size);
    request.mutable_payload()->mutable_body()->resize(request_size);
    return request;
  }

  template <typename Response>
  static bool HasZeros(const Response& response, int size) {
    return response.payload().body() == std::string(size, '\0');
  }

  static void ExpectEachResponseSizeThenTheEnd(Reader<OutputResponse>& stream) {
    for (const int size : kResponseSizes)
      EXPECT_TRUE(HasZeros(Must(stream.Read().Get()).value(), size));
    EXPECT_FALSE(Must(stream.Read().Get()).has_value());
  }

  InteropService interop_;
};
DARPC_INSTANTIATE(Interop, Networks());

TEST_P(Interop, EmptyUnary) { EXPECT_EQ(Must(stub().EmptyCall({}).Get()).ByteSizeLong(), 0); }

TEST_P(Interop, LargeUnary) {
  EXPECT_TRUE(HasZeros(Must(stub().UnaryCall(Large()).Get()), kLargeResponse));
}

TEST_P(Interop, ClientStreaming) {
  auto stream = stub().StreamingInputCall();
  for (const int size : kRequestSizes) {
    interop::StreamingInputCallRequest request;
    request.mutable_payload()->mutable_body()->resize(size);
    EXPECT_TRUE(IsOk(stream.Write(request).Get()));
  }
  EXPECT_EQ(Must(stream.Finish().Get()).aggregated_payload_size(), 74922);
}

TEST_P(Interop, ServerStreaming) {
  OutputRequest request;
  for (const int size : kResponseSizes) request.add_response_parameters()->set_size(size);
  auto stream = stub().StreamingOutputCall(request);
  ExpectEachResponseSizeThenTheEnd(stream);
}

TEST_P(Interop, PingPong) {
  auto stream = stub().FullDuplexCall();
  for (size_t i = 0; i < kRequestSizes.size(); ++i) {
    EXPECT_TRUE(IsOk(stream.Write(Asking(kResponseSizes[i], kRequestSizes[i])).Get()));
    EXPECT_TRUE(HasZeros(Must(stream.Read().Get()).value(), kResponseSizes[i]));
  }
  EXPECT_TRUE(IsOk(stream.Finish().Get()));
}

TEST_P(Interop, HalfDuplex) {
  auto stream = stub().HalfDuplexCall();
  for (const int size : kResponseSizes) EXPECT_TRUE(IsOk(stream.Write(Asking(size, 0)).Get()));
  EXPECT_TRUE(IsOk(stream.CloseWrites().Get()));
  ExpectEachResponseSizeThenTheEnd(stream);
}

TEST_P(Interop, EmptyStream) {
  auto stream = stub().FullDuplexCall();
  EXPECT_TRUE(IsOk(stream.CloseWrites().Get()));
  EXPECT_FALSE(Must(stream.Read().Get()).has_value());
}

TEST_P(Interop, CustomMetadata) {
  const Metadata sent = {{"x-grpc-test-echo-initial", "test_initial_metadata_value"},
                         {"x-grpc-test-echo-trailing-bin", "\xab\xab\xab"}};
  Metadata unary;
  EXPECT_TRUE(IsOk(stub().UnaryCall(Large(), {.metadata = &sent, .reply_metadata = &unary}).Get()));
  EXPECT_EQ(unary, sent);

  Metadata streamed;
  auto stream = stub().FullDuplexCall({.metadata = &sent, .reply_metadata = &streamed});
  EXPECT_TRUE(IsOk(stream.Write(Asking(kLargeResponse, kLargeRequest)).Get()));
  EXPECT_TRUE(HasZeros(Must(stream.Read().Get()).value(), kLargeResponse));
  EXPECT_TRUE(IsOk(stream.Finish().Get()));
  EXPECT_EQ(streamed, sent);
}

TEST_P(Interop, StatusCodeAndMessageAndSpecialStatusMessage) {
  for (const char* text : {"test status message",
                           "\t\ntest with whitespace\r\nand Unicode BMP ☺ and non-BMP 😈\t\n"}) {
    interop::SimpleRequest unary;
    unary.mutable_response_status()->set_code(2);
    unary.mutable_response_status()->set_message(text);
    EXPECT_EQ(stub().UnaryCall(unary).Get().status(), absl::UnknownError(text));

    OutputRequest streamed;
    *streamed.mutable_response_status() = unary.response_status();
    auto stream = stub().FullDuplexCall();
    EXPECT_TRUE(IsOk(stream.Write(streamed).Get()));
    EXPECT_EQ(stream.Finish().Get(), absl::UnknownError(text));
  }
}

TEST_P(Interop, UnimplementedMethodAndService) {
  EXPECT_TRUE(Is(stub().UnimplementedCall({}).Get(), Code::kUnimplemented));
  EXPECT_TRUE(Is(interop::UnimplementedServiceRpc::Stub(*channel_).UnimplementedCall({}).Get(),
                 Code::kUnimplemented));
}

TEST_P(Interop, CancelAfterBegin) {
  auto stream = stub().StreamingInputCall();
  stream.Cancel();
  EXPECT_TRUE(Is(stream.Finish().Get(), Code::kCancelled));
}

TEST_P(Interop, CancelAfterFirstResponse) {
  auto stream = stub().FullDuplexCall();
  EXPECT_TRUE(IsOk(stream.Write(Asking(kResponseSizes[0], kRequestSizes[0])).Get()));
  EXPECT_TRUE(HasZeros(Must(stream.Read().Get()).value(), kResponseSizes[0]));
  stream.Cancel();
  EXPECT_TRUE(Is(stream.Finish().Get(), Code::kCancelled));
}

TEST_P(Interop, TimeoutOnSleepingServer) {
  auto stream = stub().FullDuplexCall({.timeout = absl::Milliseconds(1)});
  OutputRequest request;
  request.mutable_payload()->mutable_body()->resize(kRequestSizes[0]);
  static_cast<void>(stream.Write(request));
  EXPECT_TRUE(Is(stream.Read().Get(), Code::kDeadlineExceeded));
}

TEST_P(Interop, RpcSoakAndChannelSoak) {
  for (int i = 0; i < 10; ++i) {
    if (i >= 5) channel_ = Must(Connect());
    EXPECT_TRUE(HasZeros(Must(stub().UnaryCall(Large()).Get()), kLargeResponse));
  }
}

}  // namespace
}  // namespace darpc::test
