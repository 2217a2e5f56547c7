// Usage: chain-server ADDRESS [NEXT]
//
// Serves one replica of a chain. A write passes down to the tail, and each replica stores it on the
// way back. This shows nested calls, not a full protocol: nothing orders two writes of one key, or
// repairs a broken chain.

#include <iostream>
#include <optional>
#include <string>
#include <unordered_map>

#include "chain.darpc.h"

namespace {

class Replica final : public chain::ReplicaRpc::Service {
 public:
  // The tail has no `next`.
  explicit Replica(std::optional<chain::ReplicaRpc::Stub> next) : next_(std::move(next)) {}

  absl::Status Write(darpc::Context& context, const chain::WriteRequest& request,
                     chain::WriteReply& reply) override {
    if (next_.has_value()) {
      // The caller's deadline and cancellation go down the chain with it.
      const absl::Status status = co_await next_->Write(request, &reply, {.parent = &context});
      if (!status.ok()) co_return status;
    }
    values_[request.key()] = request.value();
    reply.set_copies(reply.copies() + 1);
    co_return absl::OkStatus();
  }

  absl::Status Read(darpc::Context& /*context*/, const chain::ReadRequest& request,
                    chain::ReadReply& reply) override {
    const auto found = values_.find(request.key());
    if (found == values_.end()) return absl::NotFoundError("no such key");
    reply.set_value(found->second);
    return absl::OkStatus();
  }

 private:
  const std::optional<chain::ReplicaRpc::Stub> next_;
  std::unordered_map<std::string, std::string> values_;  // The server's one core owns it.
};

absl::Status Serve(const char* address, const char* next_address) {
  std::optional<chain::ReplicaRpc::Stub> next;
  if (next_address != nullptr) {
    const auto channel =
        darpc::Channel::Connect(next_address, {.mode = darpc::ClientMode::kPerCore});
    if (!channel.ok()) return channel.status();
    next.emplace(*channel);
  }
  Replica replica(next);
  absl::StatusOr<darpc::Server> server = darpc::Server::Start(address, {&replica});
  if (!server.ok()) return server.status();
  std::cout << "listening on " << server->address() << '\n' << std::flush;
  server->Wait();
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: chain-server ADDRESS [NEXT]\n";
    return 2;
  }
  const absl::Status status = Serve(argv[1], argv[2]);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
