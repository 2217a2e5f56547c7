// Usage: SECRET=... hooks-server [ADDRESS]
//
// Lets in the clients that have the secret and give a name, and counts the calls of each.

#include <cstdlib>
#include <iostream>
#include <string>

#include "greeter.darpc.h"

struct Visit {
  int calls = 0;
};

class Greeter final : public hello::GreeterRpc::Service {
 public:
  absl::Status Greet(darpc::Context& context, const hello::GreetRequest& /*request*/,
                     hello::GreetReply& reply) override {
    darpc::Connection& connection = context.connection();
    ++connection.state<Visit>()->calls;
    reply.set_text("Hello, " + std::string(connection.greeting()));
    return absl::OkStatus();
  }
};

int main(int argc, char** argv) {
  const char* const secret = std::getenv("SECRET");
  darpc::ServerOptions options = {.keys = {{.secret = secret != nullptr ? secret : ""}}};

  // No hook runs for a client until the client has proved that it has the key.
  options.hooks.accept = [](darpc::Connection& connection) {
    if (connection.greeting().empty()) return absl::PermissionDeniedError("say who you are");
    return absl::OkStatus();
  };
  options.hooks.open = [](darpc::Connection& connection) { connection.EmplaceState<Visit>(); };
  options.hooks.close = [](darpc::Connection& connection, const absl::Status& /*reason*/) {
    std::cerr << darpc::Printable(connection.greeting()) +
                     " has left; calls: " + std::to_string(connection.state<Visit>()->calls) + "\n";
  };

  Greeter greeter;
  absl::StatusOr<darpc::Server> server =
      darpc::Server::Start(argc > 1 ? argv[1] : "127.0.0.1:9060", {&greeter}, options);
  if (!server.ok()) {
    std::cerr << server.status() << '\n';
    return 1;
  }
  std::cout << "listening on " << server->address() << '\n' << std::flush;
  server->Wait();
}
