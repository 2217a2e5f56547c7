// Usage: darpc-server HOST:PORT

#include <iostream>

#include "greeter.darpc.h"

class Greeter final : public hello::GreeterRpc::Service {
 public:
  absl::Status Greet(darpc::Context& /*context*/, const hello::GreetRequest& request,
                     hello::GreetReply& reply) override {
    if (request.name().empty()) return absl::InvalidArgumentError("give a name");
    reply.set_text("Hello, " + request.name());
    return absl::OkStatus();
  }
};

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  Greeter greeter;
  absl::StatusOr<darpc::Server> server = darpc::Server::Start(argv[1], {&greeter});
  if (!server.ok()) {
    std::cerr << server.status() << '\n';
    return 1;
  }
  std::cout << "listening on port " << server->port() << '\n' << std::flush;
  server->Wait();
}
