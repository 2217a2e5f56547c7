// These are the services that a server offers beside the application's. The ReactorGroup owns them,
// and every core calls them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "darpc/internal/mutex.h"
#include "darpc/server.h"
#include "darpc/v1/health.darpc.h"
#include "darpc/v1/reflection.darpc.h"
#include "darpc/v1/statistics.darpc.h"
#include "src/server/grpc_health.h"
#include "src/server/grpc_reflection.h"

namespace darpc::internal {

class ReactorGroup;

absl::Status NoSuchService(std::string_view name);

class HealthService final : public v1::HealthRpc::Service {
 public:
  explicit HealthService(const ReactorGroup& group) : group_(group) {}

  // Any thread may call these two. An empty `service` means the whole server. The second returns
  // nothing for an unknown service.
  void Set(std::string_view service, absl::Status health);
  std::optional<absl::Status> Find(const std::string& service);

  absl::Status Check(Context& context, const v1::CheckHealthRequest& request,
                     v1::CheckHealthReply& reply) override;

 private:
  const ReactorGroup& group_;
  Mutex mutex_;
  std::map<std::string, absl::Status, std::less<>> health_ ABSL_GUARDED_BY(mutex_);
};

class ReflectionService final : public v1::ReflectionRpc::Service {
 public:
  explicit ReflectionService(const ReactorGroup& group) : group_(group) {}

  absl::Status ListServices(Context& context, const v1::ListServicesRequest& request,
                            v1::ListServicesReply& reply) override;
  absl::Status DescribeService(Context& context, const v1::DescribeServiceRequest& request,
                               v1::DescribeServiceReply& reply) override;

 private:
  const ReactorGroup& group_;
};

class StatisticsService final : public v1::StatisticsRpc::Service {
 public:
  explicit StatisticsService(const ReactorGroup& group) : group_(group) {}

  absl::Status Get(Context& context, const v1::GetStatisticsRequest& request,
                   v1::ServerStatistics& reply) override;

 private:
  const ReactorGroup& group_;
};

struct BuiltinServices {
  explicit BuiltinServices(const ReactorGroup& group)
      : health(group),
        reflection(group),
        statistics(group),
        grpc_health(group, health),
        grpc_reflection(group, GrpcReflectionService::Version::kV1),
        grpc_alpha_reflection(group, GrpcReflectionService::Version::kV1Alpha) {}

  // Adds those that `options` ask for. The application may bring its own form of a gRPC service.
  void AddTo(std::vector<Service*>& services, const ServerOptions& options);

  HealthService health;
  ReflectionService reflection;
  StatisticsService statistics;
  GrpcHealthService grpc_health;
  GrpcReflectionService grpc_reflection;
  GrpcReflectionService grpc_alpha_reflection;
};

}  // namespace darpc::internal
