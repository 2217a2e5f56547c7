// Hides from the rest of a program whether the build has prometheus-cpp.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/server.h"

namespace darpc::program {

// One value of a program's own. Gauges with the same name differ in their labels.
struct Gauge {
  std::string name;
  std::string help;
  std::map<std::string, std::string> labels;
  double value;
};

// This runs on any thread, for each scrape.
using GaugeSource = std::function<std::vector<Gauge>()>;

struct Metrics {
  std::shared_ptr<void> exporter;  // The metrics are served until this is destroyed.
  std::string url;
};

// Serves the statistics of `server`, which must outlive the result, at HOST:PORT. `gauges` may be
// empty.
absl::StatusOr<Metrics> ServeMetrics(const std::string& address, const Server& server,
                                     const GaugeSource& gauges);

}  // namespace darpc::program
