// This header exports the statistics of a server and of channels as Prometheus metrics. Link with
// darpc::prometheus.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/channel.h"
#include "darpc/server.h"
#include "darpc/statistics.h"
#include "prometheus/collectable.h"
#include "prometheus/metric_family.h"

namespace prometheus {
class Exposer;
}

namespace darpc {

struct PrometheusOptions {
  // Only this many connections, the oldest, get their own series. Every connection counts in the
  // series of its core.
  int max_connections = 64;

  // The collector also reports these channels, each with its name as the label `channel`. It keeps
  // them open.
  std::map<std::string, Channel> channels = {};

  // If this is set, the collector adds what it returns. It runs on the thread that collects.
  std::function<std::vector<prometheus::MetricFamily>()> more_metrics = {};
};

std::vector<prometheus::MetricFamily> ToMetrics(const v1::ServerStatistics& statistics,
                                                const PrometheusOptions& options = {});
std::vector<prometheus::MetricFamily> ToMetrics(
    const std::map<std::string, v1::ChannelStatistics>& channels);

// Supplies the metrics to an application's own prometheus::Exposer. Any thread may collect, and
// never waits for a core. The Server must not be moved or destroyed while the collector lives.
class PrometheusCollector final : public prometheus::Collectable {
 public:
  explicit PrometheusCollector(const Server& server, PrometheusOptions options = {})
      : server_(&server), options_(std::move(options)) {}

  // This is for a process that is only a client.
  explicit PrometheusCollector(PrometheusOptions options) : options_(std::move(options)) {}

  std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  const Server* server_ = nullptr;
  PrometheusOptions options_;
};

// Serves the metrics over HTTP from its own threads until it is destroyed. It asks for no key, so
// on an address other than loopback it omits the per-connection series, which name the clients. It
// is move-only. The Server must not be moved or destroyed while the exporter lives.
class PrometheusExporter {
 public:
  // Listens on "HOST:PORT". HOST is a name, an IPv4 address or, if prometheus-cpp has IPv6, an IPv6
  // address in brackets. Port 0 asks for a free port.
  static absl::StatusOr<PrometheusExporter> Start(std::string_view address, const Server& server,
                                                  PrometheusOptions options = {});

  // This is for a process that is only a client.
  static absl::StatusOr<PrometheusExporter> Start(std::string_view address,
                                                  PrometheusOptions options);

  PrometheusExporter(PrometheusExporter&& other) noexcept;
  PrometheusExporter& operator=(PrometheusExporter&& other) noexcept;
  ~PrometheusExporter();

  uint16_t port() const { return port_; }

  // Returns "http://HOST:PORT/metrics", with the address that was bound.
  std::string url() const;

 private:
  PrometheusExporter();

  static absl::StatusOr<PrometheusExporter> Start(std::string_view address, const Server* server,
                                                  PrometheusOptions options);

  std::string host_;
  uint16_t port_ = 0;
  pid_t process_ = 0;
  std::shared_ptr<PrometheusCollector> collector_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace darpc
