// The server of gRPC's interoperability cases, on darpc.

#include "darpc/task.h"
#include "grpc/testing/test.darpc.h"
#include "src/program/program.h"

namespace darpc::test {
namespace {

namespace gt = ::grpc::testing;
using OutputRequest = gt::StreamingOutputCallRequest;
using OutputResponse = gt::StreamingOutputCallResponse;

void EchoMetadata(Context& context) {
  for (const auto [key, value] : context.metadata()) {
    if (key == "x-grpc-test-echo-initial") context.SendInitialMetadata({{key, value}});
    if (key == "x-grpc-test-echo-trailing-bin") context.reply_metadata().Add(key, value);
  }
}

// The message also comes back as a detail, which gRPC's own cases do not cover.
absl::Status Echoed(const gt::EchoStatus& wanted) {
  absl::Status status(static_cast<absl::StatusCode>(wanted.code()), wanted.message());
  status.SetPayload("type.googleapis.com/grpc.testing.EchoStatus",
                    absl::Cord(absl::string_view(wanted.SerializeAsString())));
  return status;
}

Task<> Respond(const OutputRequest& request, Writer<OutputResponse>& responses) {
  for (const gt::ResponseParameters& wanted : request.response_parameters()) {
    OutputResponse response;
    response.mutable_payload()->mutable_body()->resize(wanted.size());
    const absl::Status sent = co_await responses.Write(response);
    if (!sent.ok()) co_return sent;
  }
  co_return Echoed(request.response_status());
}

struct InteropService final : gt::TestServiceRpc::Service {
  absl::Status EmptyCall(Context&, const gt::Empty&, gt::Empty&) override {
    return absl::OkStatus();
  }

  absl::Status UnaryCall(Context& context, const gt::SimpleRequest& request,
                         gt::SimpleResponse& response) override {
    EchoMetadata(context);
    response.mutable_payload()->mutable_body()->resize(request.response_size());
    response.set_username(std::string(context.connection().key_name()));
    if (const auto& certificate = context.connection().peer().certificate)
      response.set_username(certificate->common_name);
    return Echoed(request.response_status());
  }

  absl::Status StreamingOutputCall(Context&, const OutputRequest& request,
                                   Writer<OutputResponse>& responses) override {
    co_return co_await Respond(request, responses);
  }

  absl::Status StreamingInputCall(Context&, Reader<gt::StreamingInputCallRequest>& requests,
                                  gt::StreamingInputCallResponse& response) override {
    for (int size = 0;;) {
      const auto request = co_await requests.Read();
      if (!request.ok() || !request->has_value()) co_return request.status();
      size += static_cast<int>(request->value().payload().body().size());
      response.set_aggregated_payload_size(size);
    }
  }

  absl::Status FullDuplexCall(Context& context, Reader<OutputRequest>& requests,
                              Writer<OutputResponse>& responses) override {
    EchoMetadata(context);
    for (;;) {
      const auto request = co_await requests.Read();
      if (!request.ok() || !request->has_value()) co_return request.status();
      const absl::Status status = co_await Respond(request->value(), responses);
      if (!status.ok()) co_return status;
    }
  }
};

}  // namespace
}  // namespace darpc::test

int main(int argc, char** argv) {
  namespace program = darpc::program;
  program::Program self("darpc_interop_server", "Serves grpc.testing.TestService.", "");
  program::ServerSettings settings = {.listen = "127.0.0.1:0"};
  program::AddServerOptions(self.app(), settings);
  if (const std::optional<int> status = self.Parse(argc, argv)) return *status;
  darpc::test::InteropService service;
  return self.Exit(program::Serve(settings, {&service}));
}
