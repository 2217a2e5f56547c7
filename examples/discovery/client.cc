// Usage: discovery-client grpc://ETCD
//
// Greets each name on stdin through the servers that etcd lists, and says which server answered.

#include <iostream>
#include <string>
#include <thread>

#include "greeter.darpc.h"
#include "registry.h"

namespace {

// While etcd cannot be reached, the channel keeps the servers that it has.
void Follow(registry::ServerList& list, const darpc::Channel& etcd,
            const darpc::Channel& greeters) {
  for (;;) {
    const absl::StatusOr<std::string> addresses = list.Next();
    if (etcd.state() == darpc::ChannelState::kClosed) return;
    const absl::Status status =
        addresses.ok() ? greeters.SetAddresses(*addresses) : addresses.status();
    if (status.ok()) continue;
    std::cerr << status << '\n';
    absl::SleepFor(absl::Seconds(1));
  }
}

void Greet(const darpc::Channel& greeters, const std::string& name) {
  hello::GreetRequest request;
  request.set_name(name);
  darpc::ServerId server;
  const auto reply =
      hello::GreeterRpc::Stub(greeters).Greet(request, {.answered_by = &server}).Get();
  std::cout << (reply.ok() ? reply->text() + " from " + server.address()
                           : reply.status().ToString())
            << '\n'
            << std::flush;
}

absl::Status Run(const std::string& etcd_addresses) {
  const absl::StatusOr<darpc::Channel> etcd = registry::ConnectToEtcd(etcd_addresses);
  if (!etcd.ok()) return etcd.status();
  registry::ServerList list(*etcd);
  absl::StatusOr<std::string> addresses = list.Next();
  while (addresses.ok() && addresses->empty()) addresses = list.Next();
  if (!addresses.ok()) return addresses.status();
  const absl::StatusOr<darpc::Channel> greeters =
      darpc::Channel::Connect(*addresses, {.lazy = true,
                                           .balancing = darpc::Balancing::kRoundRobin,
                                           .default_timeout = absl::Seconds(10)});
  if (!greeters.ok()) return greeters.status();

  const std::jthread follower([&] { Follow(list, *etcd, *greeters); });
  for (std::string name; std::getline(std::cin, name);) Greet(*greeters, name);
  etcd->Close();
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: discovery-client grpc://ETCD\n";
    return 2;
  }
  const absl::Status status = Run(argv[1]);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
