#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/dynamic_stub.h"
#include "tools/darpc/requests.h"
#include "tools/darpc/session.h"

namespace darpc::command {

// The same call, of any shape, as often as it is asked for. Replies are read and discarded. For one
// thread.
class Workload {
 public:
  // Reads all of `requests`. The session and the method must outlive the Workload.
  static absl::StatusOr<Workload> Create(const Session& session, const pb::MethodDescriptor& method,
                                         Requests& requests, absl::Duration timeout);

  // A stream is one call, from its first request to its answer.
  Future<> Start();

  // Shared with the streams in flight, which a thread of the channel's may be running.
  using Messages = std::shared_ptr<const std::vector<Opaque>>;

 private:
  Workload(const Session& session, const pb::MethodDescriptor& method, Messages requests,
           absl::Duration timeout);

  const pb::MethodDescriptor* method_;
  DynamicStub stub_;
  CallOptions options_;
  Messages requests_;
  Opaque reply_;  // Written only when an outcome is taken, so all unary calls can share it.
};

}  // namespace darpc::command
