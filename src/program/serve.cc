#include "src/program/serve.h"

#include <semaphore.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "darpc/buffer.h"
#include "src/program/address_scope.h"
#include "src/program/log.h"
#include "src/program/metrics.h"
#include "src/program/printable.h"

namespace darpc::program {
namespace {

// A signal's handler may post a semaphore, on whichever thread it lands. Unlike sigwait, a
// semaphore does not require threads that already run to block the signal.
sem_t wake_ups;

void WakeUp() { sem_post(&wake_ups); }

void AwaitWakeUp() {
  while (sem_wait(&wake_ups) != 0 && errno == EINTR) {
  }
}

void CatchSignals() {
  sem_init(&wake_ups, /*pshared=*/0, /*value=*/0);
  struct sigaction action = {};
  action.sa_handler = [](int /*signal*/) { WakeUp(); };
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGINT, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);  // A server outlives whoever reads its output.
}

void Drain(Server& server) {
  Log(LogLevel::kInfo, "draining; a second signal cancels the calls in flight");
  server.Shutdown();
  std::thread waiter([&server] {
    server.Wait();
    WakeUp();
  });
  AwaitWakeUp();
  server.Shutdown(absl::ZeroDuration());
  waiter.join();
}

// A certificate is asked for only on tcp, and other hosts can also come by rdma.
bool RequiresCertificate(const ServerSettings& settings) {
  const std::optional<ServerTls>& tls = settings.options.tls;
  const bool names_rdma = SplitAddress(settings.listen).scheme == "rdma" ||
                          std::ranges::count(settings.options.transports, Transport::kRdma) > 0;
  return tls.has_value() && !tls->client_ca_file.empty() && !tls->client_certificate_optional &&
         !names_rdma;
}

bool MayListenAnywhere(const ServerSettings& settings) {
  return !settings.options.keys.empty() || !settings.options.tokens.empty() ||
         RequiresCertificate(settings) || settings.allow_anonymous;
}

// Nobody must be able to connect to an open server by mistake, even for a moment.
absl::StatusOr<Server> StartIfAllowed(const ServerSettings& settings,
                                      const std::vector<Service*>& services) {
  if (MayListenAnywhere(settings)) {
    return Server::Start(settings.listen, services, settings.options);
  }
  const AddressScope scope = ScopeOf(settings.listen);
  if (scope != AddressScope::kOtherHosts) {
    ServerOptions options = settings.options;
    if (scope == AddressScope::kUnknown) {
      // The library is left to say what is wrong with the address.
      options.hooks.accept = [](Connection&) { return absl::UnavailableError("not serving"); };
    }
    absl::StatusOr<Server> server = Server::Start(settings.listen, services, std::move(options));
    if (!server.ok() || scope == AddressScope::kThisHost) return server;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "refusing to listen on ", Quoted(settings.listen),
      " without a key, since other hosts could connect; give --key-file FILE, or "
      "--allow-anonymous to serve them all, or ask for certificates with --tls-client-ca FILE"));
}

absl::StatusOr<Metrics> ServeMetricsIfAllowed(const ServerSettings& settings, const Server& server,
                                              const GaugeSource& gauges) {
  if (settings.metrics.empty()) return Metrics();
  const AddressScope scope = ScopeOf(settings.metrics);
  // The exporter is left to say what is wrong with an address whose scope is unknown.
  if (scope != AddressScope::kOtherHosts || MayListenAnywhere(settings)) {
    absl::StatusOr<Metrics> metrics = ServeMetrics(settings.metrics, server, gauges);
    if (!metrics.ok() || scope == AddressScope::kThisHost || MayListenAnywhere(settings))
      return metrics;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "refusing to serve metrics on ", Quoted(settings.metrics),
      ", since other hosts could read them; give a loopback address, or else --key-file FILE or "
      "--allow-anonymous (the page asks for no key either way)"));
}

void Announce(const Server& server) {
  std::string transports = "serving over";
  for (const Transport transport : server.transports()) {
    transports.append(" ").append(TransportName(transport));
  }
  Log(LogLevel::kInfo, transports);
  std::printf("listening on %s\n", server.address().c_str());
}

}  // namespace

absl::Status Serve(const ServerSettings& settings, const std::vector<Service*>& services,
                   const ServeHooks& hooks) {
  CatchSignals();
  UseReservedHugePages(settings.reserved_huge_pages);
  absl::StatusOr<Server> server = StartIfAllowed(settings, services);
  if (!server.ok()) return server.status();
  const absl::StatusOr<Metrics> metrics = ServeMetricsIfAllowed(settings, *server, hooks.gauges);
  if (!metrics.ok()) return metrics.status();
  if (hooks.started) {
    if (absl::Status started = hooks.started(*server); !started.ok()) return started;
  }

  Announce(*server);
  if (metrics->exporter != nullptr) std::printf("metrics on %s\n", metrics->url.c_str());
  if (const std::string health = server->health_address(); !health.empty()) {
    std::printf("health on %s\n", health.c_str());
  }
  std::fflush(stdout);
  std::clearerr(stdout);  // A failure to print the address must not fail the server.

  AwaitWakeUp();
  if (hooks.stopping) hooks.stopping();
  Drain(*server);
  if (hooks.stopped) hooks.stopped();
  return absl::OkStatus();
}

}  // namespace darpc::program
