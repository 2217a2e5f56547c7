#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "darpc/server.h"
#include "src/program/metrics.h"

namespace darpc::program {

// The settings that every server program has. `AddServerOptions` fills it in.
struct ServerSettings {
  std::string listen = {};
  ServerOptions options = {};

  // Without this, `Serve` listens where other hosts can connect only if `options` make each client
  // show a key, a token or a certificate.
  bool allow_anonymous = false;

  // HOST:PORT for Prometheus to scrape, or empty.
  std::string metrics = {};

  bool reserved_huge_pages = false;
};

// Each hook is optional, runs on the thread that called `Serve`, and may block.
struct ServeHooks {
  // Runs once clients can connect, before the server is announced. An error stops the server, and
  // `Serve` returns it.
  std::function<absl::Status(Server& server)> started = {};

  // Runs when a signal has come, before the server drains.
  std::function<void()> stopping = {};

  // Runs once the last handler has finished, unless the start failed.
  std::function<void()> stopped = {};

  // Adds to the metrics. Unlike the other hooks, it runs on a thread of the metrics page.
  GaugeSource gauges = {};
};

// Runs a server until SIGTERM or SIGINT, and then drains it; a second signal cuts the grace short.
// When it is ready, prints "listening on ADDRESS" to stdout, and then "metrics on URL" and
// "health on ADDRESS" if it has them. Fails only if it cannot start. Call it once, from `main`,
// with a live `Program`.
absl::Status Serve(const ServerSettings& settings, const std::vector<Service*>& services,
                   const ServeHooks& hooks = {});

}  // namespace darpc::program
