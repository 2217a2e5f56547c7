// Usage: grpc-server HOST:PORT

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>

#include <iostream>

#include "greeter.grpc.pb.h"

class Greeter final : public hello::Greeter::Service {
 public:
  grpc::Status Greet(grpc::ServerContext* /*context*/, const hello::GreetRequest* request,
                     hello::GreetReply* reply) override {
    if (request->name().empty()) return {grpc::StatusCode::INVALID_ARGUMENT, "give a name"};
    reply->set_text("Hello, " + request->name());
    return grpc::Status::OK;
  }
};

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  Greeter greeter;
  int port = 0;
  const std::unique_ptr<grpc::Server> server =
      grpc::ServerBuilder()
          .AddListeningPort(argv[1], grpc::InsecureServerCredentials(), &port)
          .RegisterService(&greeter)
          .BuildAndStart();
  if (server == nullptr) return 1;
  std::cout << "listening on port " << port << '\n' << std::flush;
  server->Wait();
}
