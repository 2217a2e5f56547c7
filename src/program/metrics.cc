#include "src/program/metrics.h"

#include <algorithm>

#include "src/program/printable.h"

#ifdef DARPC_HAS_PROMETHEUS
#include <utility>

#include "darpc/prometheus.h"
#endif

namespace darpc::program {

#ifdef DARPC_HAS_PROMETHEUS

namespace {

std::vector<prometheus::MetricFamily> ToFamilies(const std::vector<Gauge>& gauges) {
  std::vector<prometheus::MetricFamily> families;
  for (const Gauge& gauge : gauges) {
    auto family = std::ranges::find(families, gauge.name, &prometheus::MetricFamily::name);
    if (family == families.end()) {
      family = families.insert(family, {gauge.name, gauge.help, prometheus::MetricType::Gauge, {}});
    }
    prometheus::ClientMetric& metric = family->metric.emplace_back();
    for (const auto& [name, value] : gauge.labels) metric.label.push_back({name, Printable(value)});
    metric.gauge.value = gauge.value;
  }
  return families;
}

}  // namespace

absl::StatusOr<Metrics> ServeMetrics(const std::string& address, const Server& server,
                                     const GaugeSource& gauges) {
  PrometheusOptions options;
  if (gauges) options.more_metrics = [gauges] { return ToFamilies(gauges()); };
  absl::StatusOr<PrometheusExporter> exporter = PrometheusExporter::Start(address, server, options);
  if (!exporter.ok()) return exporter.status();
  const auto shared = std::make_shared<PrometheusExporter>(*std::move(exporter));
  return Metrics{.exporter = shared, .url = shared->url()};
}

#else

absl::StatusOr<Metrics> ServeMetrics(const std::string& /*address*/, const Server& /*server*/,
                                     const GaugeSource& /*gauges*/) {
  return absl::UnimplementedError(
      "--metrics needs prometheus-cpp, which this build lacks; install it (Debian: "
      "prometheus-cpp-dev) and build again");
}

#endif

}  // namespace darpc::program
