#include "src/program/metrics.h"

#ifdef DARPC_HAS_PROMETHEUS
#include <utility>

#include "darpc/prometheus.h"
#endif

namespace darpc::program {

#ifdef DARPC_HAS_PROMETHEUS

absl::StatusOr<Metrics> ServeMetrics(const std::string& address, const Server& server) {
  absl::StatusOr<PrometheusExporter> exporter = PrometheusExporter::Start(address, server);
  if (!exporter.ok()) return exporter.status();
  const auto shared = std::make_shared<PrometheusExporter>(*std::move(exporter));
  return Metrics{.exporter = shared, .url = shared->url()};
}

#else

absl::StatusOr<Metrics> ServeMetrics(const std::string& /*address*/, const Server& /*server*/) {
  return absl::UnimplementedError(
      "--metrics needs prometheus-cpp, which this build lacks; install it (Debian: "
      "prometheus-cpp-dev) and build again");
}

#endif

}  // namespace darpc::program
