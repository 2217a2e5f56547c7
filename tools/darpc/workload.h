#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/dynamic_stub.h"
#include "tools/darpc/requests.h"
#include "tools/darpc/session.h"

namespace darpc::command {

// Repeats one call of any shape, and discards the replies. It is not thread-safe.
class Workload {
 public:
  // Reads all of `requests`. The session, the method and what `options` refers to must outlive the
  // Workload.
  static absl::StatusOr<Workload> Create(const Session& session, const pb::MethodDescriptor& method,
                                         Requests& requests, const CallOptions& options);

  // A stream is one call, from its first request to its answer.
  Future<> Start();

  // The streams in flight share this, and may be running on one of the channel's threads.
  using Messages = std::shared_ptr<const std::vector<Opaque>>;

 private:
  Workload(const Session& session, const pb::MethodDescriptor& method, Messages requests,
           const CallOptions& options);

  const pb::MethodDescriptor* method_;
  DynamicStub stub_;
  CallOptions options_;
  Messages requests_;
  Opaque reply_;  // Written only when an outcome is taken, so all unary calls can share it.
};

}  // namespace darpc::command
