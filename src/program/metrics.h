// Hides from the rest of a program whether the build has prometheus-cpp.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "darpc/server.h"

namespace darpc::program {

struct Metrics {
  std::shared_ptr<void> exporter;  // The metrics are served until this is destroyed.
  std::string url;
};

// Serves the statistics of `server`, which must outlive the result, at HOST:PORT.
absl::StatusOr<Metrics> ServeMetrics(const std::string& address, const Server& server);

}  // namespace darpc::program
