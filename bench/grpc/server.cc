#include <iostream>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "bench/grpc/peer.h"
#include "echo.grpc.pb.h"

namespace darpc::bench {
namespace {

constexpr int kPostedCalls = 128;

// Serves one call after another.
class ServerCall {
 public:
  virtual ~ServerCall() = default;
  virtual void Await(Echo::AsyncService& service, grpc::ServerCompletionQueue& queue) = 0;

  // Returns false if the call has been answered already.
  virtual bool Answer() = 0;
};

void Handle(const Payload& request, Payload& reply) { reply.set_data(request.data()); }
void Handle(const Order& order, Order& /*reply*/) {
  SpinFor(std::chrono::microseconds(order.number()));
}

template <typename Message, auto kRequest>
class ServerCallOf final : public ServerCall {
 public:
  void Await(Echo::AsyncService& service, grpc::ServerCompletionQueue& queue) override {
    answered_ = false;
    writer_.reset();
    writer_.emplace(&context_.emplace());
    (service.*kRequest)(&*context_, &request_, &*writer_, &queue, &queue,
                        static_cast<ServerCall*>(this));
  }

  // As a careful server would, it skips the work of a call whose deadline has passed.
  bool Answer() override {
    if (std::exchange(answered_, true)) return false;
    if (std::is_same_v<Message, Payload> ||
        context_->deadline() > std::chrono::system_clock::now()) {
      Handle(request_, reply_);
      writer_->Finish(reply_, grpc::Status::OK, static_cast<ServerCall*>(this));
    } else {
      writer_->FinishWithError({grpc::StatusCode::DEADLINE_EXCEEDED, ""},
                               static_cast<ServerCall*>(this));
    }
    return true;
  }

 private:
  std::optional<grpc::ServerContext> context_;
  std::optional<grpc::ServerAsyncResponseWriter<Message>> writer_;
  Message request_;
  Message reply_;
  bool answered_ = false;
};

}  // namespace

absl::Status ServeGrpc(const std::string& address, Waiting waiting, const Certificates& tls) {
  std::shared_ptr<grpc::ServerCredentials> credentials = grpc::InsecureServerCredentials();
  if (!tls.empty()) {
    grpc::SslServerCredentialsOptions identity;
    identity.pem_key_cert_pairs.push_back(
        {ContentOf(tls / "server.key"), ContentOf(tls / "server.pem")});
    credentials = grpc::SslServerCredentials(identity);
  }
  Echo::AsyncService service;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address, credentials, &port);
  builder.AddChannelArgument(GRPC_ARG_MINIMAL_STACK, 1);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.RegisterService(&service);
  const std::unique_ptr<grpc::ServerCompletionQueue> queue = builder.AddCompletionQueue();
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) return absl::UnavailableError("cannot listen on " + address);
  std::vector<ServerCallOf<Payload, &Echo::AsyncService::RequestEcho>> echoes(kPostedCalls);
  std::vector<ServerCallOf<Order, &Echo::AsyncService::RequestWork>> works(kPostedCalls);
  for (ServerCall& call : echoes) call.Await(service, *queue);
  for (ServerCall& call : works) call.Await(service, *queue);
  const std::string bound = address.starts_with("unix")
                                ? address
                                : address.substr(0, address.rfind(':') + 1) + std::to_string(port);
  std::cout << "listening on " << bound << '\n' << std::flush;
  for (;;) {
    const Event event = NextEvent(*queue, waiting);
    ServerCall& call = *static_cast<ServerCall*>(event.tag);
    if (!event.ok || !call.Answer()) call.Await(service, *queue);
  }
}

}  // namespace darpc::bench
