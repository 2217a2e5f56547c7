// These are the services that a server offers beside the application's. The ReactorGroup owns them,
// and every core calls them.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "darpc/internal/mutex.h"
#include "darpc/v1/health.darpc.h"
#include "darpc/v1/reflection.darpc.h"
#include "darpc/v1/statistics.darpc.h"

namespace darpc::internal {

class ReactorGroup;

class HealthService final : public v1::HealthRpc::Service {
 public:
  explicit HealthService(const ReactorGroup& group) : group_(group) {}

  // Any thread may call this. An empty `service` means the whole server.
  void Set(std::string_view service, absl::Status health);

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
      : health(group), reflection(group), statistics(group) {}

  HealthService health;
  ReflectionService reflection;
  StatisticsService statistics;
};

}  // namespace darpc::internal
