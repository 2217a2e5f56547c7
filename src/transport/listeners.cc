#include "src/transport/listeners.h"

#include "absl/strings/str_join.h"
#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/transport/drivers.h"

namespace darpc::internal {
namespace {

// A port that is free on the first transport may be taken on another.
constexpr int kTriesForFreePort = 64;

absl::StatusOr<Listeners> OpenOnce(const Address& address, const std::vector<SocketAddress>& hosts,
                                   const ListenSettings& settings) {
  Listeners listeners;
  listeners.port = address.port;
  std::vector<std::string> passed_over;
  for (const Driver& driver : Drivers()) {
    if (!address.Allows(driver.transport)) continue;
    const size_t before = listeners.open.size();
    for (const SocketAddress& host : hosts) {
      auto listener = driver.listen({host.WithPort(listeners.port), settings});
      if (listener.ok()) {
        listeners.port = (*listener)->port();
        listeners.open.push_back(*std::move(listener));
        continue;
      }
      const absl::Status why = Prefixed(TransportName(driver.transport), listener.status());
      if (!absl::IsFailedPrecondition(why)) return why;
      passed_over.emplace_back(why.message());
    }
    if (listeners.open.size() > before) listeners.transports.push_back(driver.transport);
  }

  const std::string reasons = absl::StrJoin(passed_over, "; ");
  if (listeners.open.empty()) return absl::FailedPreconditionError(reasons);
  if (!reasons.empty()) Log(LogLevel::kInfo, Cat("not listening on ", reasons));
  return listeners;
}

}  // namespace

absl::StatusOr<Listeners> Listeners::Open(const Address& address,
                                          const std::vector<SocketAddress>& hosts,
                                          const ListenSettings& settings) {
  for (int tries_left = address.port == 0 ? kTriesForFreePort : 1;;) {
    absl::StatusOr<Listeners> listeners = OpenOnce(address, hosts, settings);
    if (!absl::IsAlreadyExists(listeners.status()) || --tries_left == 0) return listeners;
  }
}

}  // namespace darpc::internal
