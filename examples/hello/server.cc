// Usage: hello-server [ADDRESS]

#include <iostream>

#include "greeter.darpc.h"

class Greeter final : public hello::GreeterRpc::Service {
 public:
  absl::Status Greet(darpc::Context& /*context*/, const hello::GreetRequest& request,
                     hello::GreetReply& reply) override {
    reply.set_text("Hello, " + request.name());
    return absl::OkStatus();
  }
};

int main(int argc, char** argv) {
  Greeter greeter;
  absl::StatusOr<darpc::Server> server =
      darpc::Server::Start(argc > 1 ? argv[1] : "127.0.0.1:9060", {&greeter});
  if (!server.ok()) {
    std::cerr << server.status() << '\n';
    return 1;
  }
  std::cout << "listening on " << server->address() << '\n' << std::flush;
  server->Wait();
}
