// Usage: tracing-server ADDRESS [NEXT]
//
// Passes each call on to NEXT, and prints its span to stderr.

#include <iostream>
#include <optional>

#include "relay.darpc.h"
#include "trace.h"

namespace {

struct Relay final : tracing::RelayRpc::Service {
  absl::Status Pass(darpc::Context& context, const tracing::Hops& request,
                    tracing::Hops& reply) override {
    absl::Status status;
    if (next.has_value()) status = co_await next->Pass(request, &reply, {.parent = &context});
    reply.set_count(reply.count() + 1);
    co_return status;
  }

  std::optional<tracing::RelayRpc::Stub> next;
};

absl::Status Serve(const char* address, const char* next_address) {
  Relay relay;
  if (next_address != nullptr) {
    const auto channel = darpc::Channel::Connect(
        next_address, {.mode = darpc::ClientMode::kPerCore, .interceptors = {tracing::PassSpanOn}});
    if (!channel.ok()) return channel.status();
    relay.next.emplace(*channel);
  }
  auto server = darpc::Server::Start(address, {&relay}, {.interceptors = {tracing::StartSpan}});
  if (!server.ok()) return server.status();
  std::cout << "listening on " << server->address() << '\n' << std::flush;
  server->Wait();
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: tracing-server ADDRESS [NEXT]\n";
    return 2;
  }
  const absl::Status status = Serve(argv[1], argv[2]);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
