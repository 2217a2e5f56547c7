#pragma once

#include <list>
#include <string>

#include "darpc/internal/mutex.h"
#include "darpc/service.h"
#include "darpc/v1/grpc_health.pb.h"

namespace darpc::internal {

class HealthService;
class ReactorGroup;

// Serves grpc.health.v1 from the state of darpc's own health service. Any thread may call it.
class GrpcHealthService final : public Service {
 public:
  using Request = v1::grpc_health::HealthCheckRequest;
  using Response = v1::grpc_health::HealthCheckResponse;

  GrpcHealthService(const ReactorGroup& group, HealthService& health);

  absl::Status Check(Context& context, const Request& request, Response& response);
  absl::Status Watch(Context& context, const Request& request, Writer<Response>& responses);

  // Tells the watchers of any change.
  void Update();

  // Tells the watchers that nothing is serving, and ends their calls, which would otherwise hold up
  // the shutdown.
  void Shutdown();

 private:
  struct Watcher {
    const Context* call;
    std::string service;
    Writer<Response> responses;
    Responder responder;
    Response::ServingStatus told = Response::UNKNOWN;
  };

  Response::ServingStatus StatusOf(const std::string& service) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Returns false if that has ended the watcher's call.
  bool Tell(Watcher& watcher) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const ReactorGroup& group_;
  HealthService& health_;
  Mutex mutex_;
  std::list<Watcher> watchers_ ABSL_GUARDED_BY(mutex_);
  bool shut_down_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace darpc::internal
