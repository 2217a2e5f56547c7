#include "src/transport/listeners.h"

#include <algorithm>

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/transport/failure_reasons.h"

namespace darpc::internal {
namespace {

// A port that is free on the first transport may be taken on another.
constexpr int kTriesForFreePort = 64;

struct Candidate {
  const TransportFactory* factory;
  SocketAddress host;
  absl::Status passed_over = {};
};

std::string ReasonsPassedOver(const std::vector<Candidate>& candidates) {
  std::string reasons;
  for (const auto& [factory, host, why] : candidates) {
    if (!why.ok()) AddReason(reasons, factory->transport, MessageOf(why));
  }
  return reasons;
}

// Without iwpmd, irdma takes the connections to its listener's port, and still lets tcp bind it.
// With iwpmd both work, and nothing tells the two cases apart.
void WarnOfSharedPort(const Listeners& listeners, const SocketAddress& address) {
  if (std::ranges::none_of(listeners.open, &Listener::may_take_tcp_port)) return;
  Log(LogLevel::kWarning,
      Cat(address.ToString(),
          ": tcp shares its port with iWARP, and gets no connection over that "
          "device unless iwpmd runs; start iwpmd, or give tcp a port of its own"));
}

absl::StatusOr<Listeners> OpenOnce(std::vector<Candidate>& candidates, uint16_t port,
                                   const ListenSettings& settings) {
  Listeners listeners;
  for (auto& [factory, host, passed_over] : candidates) {
    if (!passed_over.ok()) continue;
    const ListenRequest request = {host.WithPort(port), settings};
    auto listener = factory->listen(request);
    if (listener.ok()) {
      if (factory->transport == Transport::kTcp) WarnOfSharedPort(listeners, request.address);
      listeners.port = port = (*listener)->port();
      listeners.open.push_back(*std::move(listener));
      if (std::ranges::count(listeners.transports, factory->transport) == 0) {
        listeners.transports.push_back(factory->transport);
      }
      continue;
    }
    if (absl::IsFailedPrecondition(listener.status())) {
      passed_over = listener.status();
      continue;
    }
    // An iWARP listener may hold the same TCP port. Only closing it shows whether it does.
    if (absl::IsAlreadyExists(listener.status()) &&
        std::ranges::count(listeners.transports, Transport::kRdma) > 0) {
      listeners.open.clear();
      if (factory->listen(request).ok()) {
        passed_over = absl::FailedPreconditionError("rdma holds the port, as it does on iWARP");
        return OpenOnce(candidates, port, settings);
      }
    }
    return Prefixed(TransportName(factory->transport), listener.status());
  }
  if (listeners.open.empty()) return absl::FailedPreconditionError(ReasonsPassedOver(candidates));
  return listeners;
}

}  // namespace

absl::StatusOr<Listeners> Listeners::Open(const Address& address,
                                          const std::vector<SocketAddress>& hosts,
                                          const ListenSettings& settings,
                                          std::span<const TransportFactory> factories) {
  std::vector<Candidate> candidates;
  for (const TransportFactory& factory : factories) {
    if (!address.Allows(factory.transport)) continue;
    for (const SocketAddress& host : hosts) candidates.push_back({&factory, host});
  }
  absl::StatusOr<Listeners> listeners;
  int tries_left = address.port == 0 ? kTriesForFreePort : 1;
  do {
    listeners = OpenOnce(candidates, address.port, settings);
  } while (absl::IsAlreadyExists(listeners.status()) && --tries_left > 0);

  if (const std::string reasons = ReasonsPassedOver(candidates);
      listeners.ok() && !reasons.empty()) {
    // On loopback shm serves every client, so nothing is lost.
    const bool loopback = std::ranges::all_of(hosts, &SocketAddress::is_loopback);
    Log(loopback ? LogLevel::kInfo : LogLevel::kWarning,
        Cat(JoinHostPort(address.host, listeners->port), ": not listening on ", reasons));
  }
  return listeners;
}

}  // namespace darpc::internal
