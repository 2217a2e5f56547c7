// Usage: discovery-server ADDRESS grpc://ETCD
//
// A greeter that lists itself in etcd for as long as it runs.

#include <iostream>

#include "greeter.darpc.h"
#include "registry.h"

class Greeter final : public hello::GreeterRpc::Service {
 public:
  absl::Status Greet(darpc::Context& /*context*/, const hello::GreetRequest& request,
                     hello::GreetReply& reply) override {
    reply.set_text("Hello, " + request.name());
    return absl::OkStatus();
  }
};

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: discovery-server ADDRESS grpc://ETCD\n";
    return 2;
  }
  Greeter greeter;
  const absl::StatusOr<darpc::Server> server = darpc::Server::Start(argv[1], {&greeter});
  const absl::StatusOr<darpc::Channel> etcd = registry::ConnectToEtcd(argv[2]);
  if (!server.ok() || !etcd.ok()) {
    std::cerr << (server.ok() ? etcd.status() : server.status()) << '\n';
    return 1;
  }
  std::cout << "listening on " << server->address() << '\n' << std::flush;
  for (;; absl::SleepFor(absl::Seconds(1)))
    std::cerr << registry::StayListed(*etcd, server->address()) << '\n';
}
