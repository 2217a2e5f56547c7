// The surroundings of each block of C++ in the manual. It is compiled, and never run.

#include <sys/epoll.h>

#include <cstdlib>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "counter.darpc.h"
#include "darpc/namenode/client.h"
#include "darpc/prometheus.h"
#include "darpc/testing.h"
#include "greeter.darpc.h"
#include "gtest/gtest.h"
#include "manual.darpc.h"
#include "prometheus/exposer.h"

// NOLINTBEGIN: a snippet leaves out what is beside its point.
namespace manual {

using hello::GreeterRpc;
using hello::GreetReply;
using hello::GreetRequest;

struct Session {
  void ReleaseLocks();
};
struct FreeList {
  void Put(size_t offset);
};
darpc::Buffer BlockFor(const PutRequest& request);
absl::Status WriteToDisk(const WriteRequest& request, WriteReply& reply);
void Audit(const absl::Status& status);

namespace first_server {
#include "getting-started-1.inc"
}
namespace first_client {
#include "getting-started-2.inc"
}

#include "guide-7.inc"
#include "reference-1.inc"
#include "store-1.inc"

void Readme() {
#include "README-1.inc"
}

void FirstCall(const GreeterRpc::Stub& stub) {
#include "guide-1.inc"
}

void CallingBack(const GreeterRpc::Stub& stub, const GreetRequest& request) {
#include "guide-2.inc"
}

void Calling(const GreeterRpc::Stub& stub, const std::vector<GreeterRpc::Stub>& stubs,
             const GreetRequest& request, std::vector<absl::StatusOr<GreetReply>>& replies,
             const std::string& address, int epoll) {
#include "guide-3.inc"
#include "guide-4.inc"
#include "guide-5.inc"
}

void Serving(absl::StatusOr<darpc::Server>& server, prometheus::Exposer& exposer) {
#include "guide-9.inc"
// The interceptor goes into the options that the block above declares.
#include "guide-10.inc"
#include "operations-1.inc"
}

void Securing(darpc::Service& service, darpc::ServerOptions& options) {
#include "grpc-1.inc"
#include "security-1.inc"
#include "security-2.inc"
}

void MovingData(const darpc::Buffer& arena, const darpc::Buffer& data, size_t offset, size_t size,
                FreeList& free_list, const darpc::Channel& channel, const StoreRpc::Stub& stub,
                const PutRequest& request, PutReply& reply) {
#include "data-1.inc"
#include "data-4.inc"
#include "data-5.inc"
}

void Fleet(const StoreRpc::Stub& stub, const PutRequest& request) {
#include "fleet-1.inc"
#include "fleet-2.inc"
#include "fleet-3.inc"
#include "fleet-4.inc"
#include "fleet-5.inc"
}

class Store final : public StoreRpc::Service {
#include "data-2.inc"
#include "data-6.inc"
#include "guide-8.inc"

  absl::Status Open(darpc::Context& context, const darpc::Buffer& block, PutReply& reply) {
#include "data-3.inc"
    return absl::OkStatus();
  }

  StoreRpc::Stub next_;
  std::vector<darpc::Grant> grants_;
};

class BlockingStore final : public StoreRpc::Service {
#include "guide-6.inc"

  darpc::WorkerPool pool_;
};

void Testing(GreeterRpc::Service& greeter, const GreetRequest& request, GreetReply& reply) {
#include "guide-11.inc"
#include "guide-12.inc"
}

}  // namespace manual
// NOLINTEND
