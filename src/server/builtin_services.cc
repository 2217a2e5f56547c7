#include "src/server/builtin_services.h"

#include <algorithm>

#include "src/base/socket_address.h"
#include "src/base/text.h"
#include "src/server/reactor_group.h"
#include "src/server/statistics.h"

namespace darpc::internal {
namespace {

bool IsLocalOrProven(const Connection& caller) {
  const bool proven = !caller.key_name().empty() || caller.peer().certificate != nullptr;
  if (proven || caller.transport() == Transport::kShm) return true;
  const std::optional<SocketAddress> address = SocketAddress::FromLiteral(caller.peer().host, 0);
  return address.has_value() && address->IsLocal().value_or(false);
}

}  // namespace

absl::Status NoSuchService(std::string_view name) {
  return absl::NotFoundError(Cat("the server has no service ", name));
}

void BuiltinServices::AddTo(std::vector<Service*>& services, const ServerOptions& options) {
  const auto add_unless_given = [&](Service& builtin) {
    const auto same_name = [&](const Service* given) {
      return given != nullptr &&
             PrivateAccess::DefinitionOf(*given).name == PrivateAccess::DefinitionOf(builtin).name;
    };
    if (std::ranges::none_of(services, same_name)) services.push_back(&builtin);
  };
  services.push_back(&health);
  if (options.reflection) services.push_back(&reflection);
  if (options.statistics) services.push_back(&statistics);
  if (!options.grpc) return;
  add_unless_given(grpc_health);
  if (!options.reflection) return;
  add_unless_given(grpc_reflection);
  add_unless_given(grpc_alpha_reflection);
}

void HealthService::Set(std::string_view service, absl::Status health) {
  const MutexLock lock(mutex_);
  health_[std::string(service)] = std::move(health);
}

std::optional<absl::Status> HealthService::Find(const std::string& service) {
  const MutexLock lock(mutex_);
  absl::Status health = health_[""];
  if (const auto found = health_.find(service); found != health_.end()) {
    health.Update(found->second);
  } else if (!group_.methods().services().contains(service)) {
    return std::nullopt;
  }
  return health;
}

absl::Status HealthService::Check(Context& /*context*/, const v1::CheckHealthRequest& request,
                                  v1::CheckHealthReply& reply) {
  const std::optional<absl::Status> health = Find(request.service());
  if (!health.has_value()) return NoSuchService(request.service());
  reply.set_serving(health->ok());
  reply.set_reason(std::string(health->message()));
  if (!health->ok() || !request.service().empty()) return absl::OkStatus();
  const MutexLock lock(mutex_);
  for (const auto& [name, status] : health_) {
    if (status.ok() || name.empty()) continue;
    v1::CheckHealthReply::Service& service = *reply.add_unhealthy_services();
    service.set_name(name);
    service.set_reason(std::string(status.message()));
  }
  return absl::OkStatus();
}

absl::Status ReflectionService::ListServices(Context& /*context*/,
                                             const v1::ListServicesRequest& /*request*/,
                                             v1::ListServicesReply& reply) {
  for (const auto& [name, service] : group_.methods().services()) {
    reply.add_services(std::string(name));
  }
  return absl::OkStatus();
}

absl::Status ReflectionService::DescribeService(Context& /*context*/,
                                                const v1::DescribeServiceRequest& request,
                                                v1::DescribeServiceReply& reply) {
  const auto found = group_.methods().services().find(request.service());
  if (found == group_.methods().services().end()) return NoSuchService(request.service());
  reply.set_files(std::string(PrivateAccess::DefinitionOf(*found->second).descriptors));
  return absl::OkStatus();
}

absl::Status StatisticsService::Get(Context& context, const v1::GetStatisticsRequest& /*request*/,
                                    v1::ServerStatistics& reply) {
  reply = CollectStatistics(group_);
  // That core is running only this handler.
  reply.mutable_cores(context.core().index())->clear_running();
  if (!IsLocalOrProven(context.connection())) {
    for (v1::ConnectionStatistics& connection : *reply.mutable_connections()) {
      if (connection.id() != context.connection().id()) connection.clear_peer();
    }
  }
  return absl::OkStatus();
}

}  // namespace darpc::internal
