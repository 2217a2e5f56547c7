#include "src/server/grpc_health.h"

#include <algorithm>
#include <array>

#include "src/server/builtin_services.h"
#include "src/server/grpc_descriptors.h"
#include "src/server/reactor.h"

namespace darpc::internal {
namespace {

constexpr Method kCheckMethod("grpc.health.v1.Health/Check", Repeatable::kYes);
constexpr Method kWatchMethod("grpc.health.v1.Health/Watch", Repeatable::kYes, Streaming::kServer);
constexpr std::array kHealthHandlers = {MakeHandler<&GrpcHealthService::Check>(kCheckMethod),
                                        MakeHandler<&GrpcHealthService::Watch>(kWatchMethod)};

std::string_view HealthDescriptors() {
  static const std::string& descriptors =
      *new std::string(DescribeAs(*GrpcHealthService::Request::descriptor()->file(),
                                  "grpc/health/v1/health.proto", "grpc.health.v1"));
  return descriptors;
}

}  // namespace

GrpcHealthService::GrpcHealthService(const ReactorGroup& group, HealthService& health)
    : Service("grpc.health.v1.Health", kHealthHandlers, HealthDescriptors()),
      group_(group),
      health_(health) {}

// A probe may come by the health port, where a stuck core would not otherwise show.
GrpcHealthService::Response::ServingStatus GrpcHealthService::StatusOf(
    const std::string& service) const {
  const std::optional<absl::Status> health = health_.Find(service);
  if (!health.has_value()) return Response::SERVICE_UNKNOWN;
  const bool stuck = std::ranges::any_of(group_.reactors(), &Reactor::stuck);
  return health->ok() && !stuck && !shut_down_ ? Response::SERVING : Response::NOT_SERVING;
}

absl::Status GrpcHealthService::Check(Context& /*context*/, const Request& request,
                                      Response& response) {
  const MutexLock lock(mutex_);
  response.set_status(StatusOf(request.service()));
  return response.status() == Response::SERVICE_UNKNOWN ? NoSuchService(request.service())
                                                        : absl::OkStatus();
}

absl::Status GrpcHealthService::Watch(Context& context, const Request& request,
                                      Writer<Response>& responses) {
  // The callback runs only while the call lives, so no other watcher can have the same Context.
  context.OnCancel([this, &context] {
    const MutexLock lock(mutex_);
    const auto watcher = std::ranges::find(watchers_, &context, &Watcher::call);
    if (watcher == watchers_.end()) return;
    watcher->responder.Finish(absl::CancelledError("the caller gave up"));
    watchers_.erase(watcher);
  });
  Watcher watcher = {&context, request.service(), responses, context.Defer()};
  const MutexLock lock(mutex_);
  if (Tell(watcher)) watchers_.push_back(std::move(watcher));
  return absl::OkStatus();
}

bool GrpcHealthService::Tell(Watcher& watcher) {
  Response response;
  response.set_status(StatusOf(watcher.service));
  absl::Status end;
  if (std::exchange(watcher.told, response.status()) != response.status()) {
    end = watcher.responses.TryWrite(response);
  }
  if (watcher.call->cancelled()) end.Update(absl::CancelledError("the caller gave up"));
  if (shut_down_) end.Update(absl::UnavailableError("the server is shutting down"));
  if (!end.ok()) watcher.responder.Finish(end);
  return end.ok();
}

void GrpcHealthService::Update() {
  const MutexLock lock(mutex_);
  for (auto watcher = watchers_.begin(); watcher != watchers_.end();) {
    watcher = Tell(*watcher) ? std::next(watcher) : watchers_.erase(watcher);
  }
}

void GrpcHealthService::Shutdown() {
  MutexLock lock(mutex_);
  shut_down_ = true;
  lock.Unlock();
  Update();
}

}  // namespace darpc::internal
