#include <iostream>
#include <memory>
#include <optional>
#include <vector>

#include "bench/grpc/peer.h"
#include "echo.grpc.pb.h"

namespace darpc::bench {
namespace {

constexpr int kPostedCalls = 128;

// Serves one call after another.
class ServerCall {
 public:
  void Await(Echo::AsyncService& service, grpc::ServerCompletionQueue& queue) {
    answered_ = false;
    writer_.reset();
    writer_.emplace(&context_.emplace());
    service.RequestEcho(&*context_, &request_, &*writer_, &queue, &queue, this);
  }

  void Answer() {
    answered_ = true;
    reply_.set_data(request_.data());
    writer_->Finish(reply_, grpc::Status::OK, this);
  }

  bool answered() const { return answered_; }

 private:
  std::optional<grpc::ServerContext> context_;
  std::optional<grpc::ServerAsyncResponseWriter<Payload>> writer_;
  Payload request_;
  Payload reply_;
  bool answered_ = false;
};

}  // namespace

absl::Status ServeGrpc(const std::string& address, Waiting waiting) {
  Echo::AsyncService service;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
  builder.AddChannelArgument(GRPC_ARG_MINIMAL_STACK, 1);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.RegisterService(&service);
  const std::unique_ptr<grpc::ServerCompletionQueue> queue = builder.AddCompletionQueue();
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) return absl::UnavailableError("cannot listen on " + address);
  std::vector<ServerCall> calls(kPostedCalls);
  for (ServerCall& call : calls) call.Await(service, *queue);
  const std::string bound = address.starts_with("unix")
                                ? address
                                : address.substr(0, address.rfind(':') + 1) + std::to_string(port);
  std::cout << "listening on " << bound << '\n' << std::flush;
  for (;;) {
    const Event event = NextEvent(*queue, waiting);
    ServerCall& call = *static_cast<ServerCall*>(event.tag);
    if (event.ok && !call.answered()) {
      call.Answer();
    } else {
      call.Await(service, *queue);
    }
  }
}

}  // namespace darpc::bench
