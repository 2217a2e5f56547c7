// Usage: bulk-server [ADDRESS]

#include <iostream>
#include <map>
#include <string>

#include "blocks.darpc.h"

class Blocks final : public blocks::BlocksRpc::Service {
 public:
  // The handler pulls the bytes once it has memory for them. On rdma, that is an RDMA READ.
  absl::Status Put(darpc::Context& context, const blocks::Name& request,
                   blocks::Stored& /*reply*/) override {
    if (context.attachments().size() != 1 || context.attachments()[0].size() > kMaxBlockSize) {
      co_return absl::InvalidArgumentError("Put takes one attachment of at most 16 MiB");
    }
    const darpc::Region& data = context.attachments()[0];
    const absl::StatusOr<darpc::Buffer> block = darpc::Buffer::Allocate(data.size());
    if (!block.ok()) co_return block.status();
    const absl::Status pulled = co_await data.Read(/*offset=*/0, *block);
    if (pulled.ok()) blocks_[request.name()] = *block;
    co_return pulled;
  }

  // With the grant, the client reads as often as it likes. On rdma, this process is not involved.
  absl::Status Open(darpc::Context& context, const blocks::Name& request,
                    blocks::Opened& reply) override {
    const auto found = blocks_.find(request.name());
    if (found == blocks_.end()) return absl::NotFoundError("there is no such block");
    darpc::Connection& connection = context.connection();
    absl::StatusOr<darpc::Grant> grant =
        connection.GrantAccess(found->second, darpc::Access::kRead);
    if (!grant.ok()) return grant.status();
    reply.set_handle(grant->handle());
    connection.EmplaceState<darpc::Grant>(*std::move(grant));  // This revokes the previous grant.
    return absl::OkStatus();
  }

 private:
  static constexpr size_t kMaxBlockSize = 16 << 20;

  std::map<std::string, darpc::Buffer> blocks_;
};

int main(int argc, char** argv) {
  Blocks service;
  absl::StatusOr<darpc::Server> server =
      darpc::Server::Start(argc > 1 ? argv[1] : "127.0.0.1:9060", {&service});
  if (!server.ok()) {
    std::cerr << server.status() << '\n';
    return 1;
  }
  std::cout << "listening on " << server->address() << '\n' << std::flush;
  server->Wait();
}
