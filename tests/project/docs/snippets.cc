// The surroundings of each block of C++ in the manual. It is compiled, and never run.

#include <sys/epoll.h>

#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "darpc/prometheus.h"
#include "darpc/testing.h"
#include "greeter.darpc.h"
#include "gtest/gtest.h"
#include "manual.darpc.h"
#include "prometheus/exposer.h"
#include "services/namenode/client/client.h"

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
void Audit(const absl::Status& status);

#include "client-1.inc"
#include "codegen-1.inc"
#include "services-1.inc"

void Readme(const GreetRequest& request) {
#include "README-1.inc"
}

void Calling(const GreeterRpc::Stub& stub, const std::vector<GreeterRpc::Stub>& stubs,
             const GreetRequest& request, std::vector<absl::StatusOr<GreetReply>>& replies,
             const std::string& address, int epoll) {
#include "guide-1.inc"
#include "guide-2.inc"
#include "guide-3.inc"
}

void Serving(absl::StatusOr<darpc::Server>& server, prometheus::Exposer& exposer) {
#include "guide-4.inc"
#include "observing-1.inc"
#include "programs-1.inc"
}

void MovingData(const darpc::Buffer& arena, const darpc::Buffer& data, size_t offset, size_t size,
                FreeList& free_list, const darpc::Channel& channel, const StoreRpc::Stub& stub,
                const PutRequest& request, PutReply& reply) {
#include "data-1.inc"
#include "data-2.inc"
#include "data-5.inc"
}

class Store final : public StoreRpc::Service {
#include "data-3.inc"
#include "data-6.inc"
#include "services-2.inc"

  absl::Status Open(darpc::Context& context, const darpc::Buffer& block, PutReply& reply) {
#include "data-4.inc"
    return absl::OkStatus();
  }

  StoreRpc::Stub next_;
  std::vector<darpc::Grant> grants_;
};

void Testing(GreeterRpc::Service& greeter, const GreetRequest& request, GreetReply& reply) {
#include "services-3.inc"
#include "services-4.inc"
}

}  // namespace manual
// NOLINTEND
