#include "tools/darpc/doctor/probe.h"

#include <netdb.h>
#include <netinet/in.h>
#include <unistd.h>

#include <cerrno>
#include <memory>

#include "darpc/server.h"
#include "darpc/status.h"
#include "darpc/v1/health.darpc.h"
#include "tools/darpc/doctor/watchdog.h"
#include "tools/darpc/doctor/words.h"

namespace darpc::doctor {
namespace {

// The library bounds each step of a probe, of which there are at most four. This is for a driver or
// a resolver that holds on to a thread.
absl::Duration WatchdogLimit(absl::Duration timeout) { return 4 * timeout + absl::Seconds(5); }

absl::Status Stuck(absl::Duration timeout) {
  return absl::DeadlineExceededError("stuck for " + absl::FormatDuration(WatchdogLimit(timeout)));
}

absl::StatusOr<v1::CheckHealthReply> CheckHealth(const Channel& channel,
                                                 const CallOptions& options) {
  return v1::HealthRpc::Stub(channel).Check(v1::CheckHealthRequest(), options).Get();
}

absl::Status ServeAndCall(Transport transport, const std::string& host, absl::Duration timeout) {
  // On rdma, other hosts can reach this server for as long as it lives.
  Key key = {.secret = std::string(32, '\0')};
  if (getentropy(key.secret.data(), key.secret.size()) != 0) {
    return absl::InternalError("cannot make a key: " + ErrorText(errno));
  }
  ServerOptions server_options;
  server_options.keys = {key};
  server_options.handshake_timeout = timeout;
  server_options.shutdown_grace = absl::ZeroDuration();
  const absl::StatusOr<Server> server =
      Server::Start(JoinAddress(transport, host, "0"), {}, std::move(server_options));
  if (!server.ok()) return server.status();

  const absl::StatusOr<Channel> channel =
      Channel::Connect(server->address(), {.connect_timeout = timeout, .key = key});
  if (!channel.ok()) return channel.status();
  return CheckHealth(*channel, {.timeout = timeout}).status();
}

bool IsLoopbackOrWildcard(const sockaddr& address) {
  if (address.sa_family == AF_INET) {
    const in_addr_t ip = ntohl(reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr);
    return ip >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET || ip == INADDR_ANY;
  }
  const in6_addr& ip = reinterpret_cast<const sockaddr_in6&>(address).sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(&ip) || IN6_IS_ADDR_UNSPECIFIED(&ip);
}

// A name can, too: Debian gives a host's own name the address 127.0.1.1.
bool ResolvesToLoopback(const std::string& host) {
  addrinfo* first = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, nullptr, &first) != 0) return false;
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, &freeaddrinfo);
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    if (!IsLoopbackOrWildcard(*entry->ai_addr)) return false;
  }
  return true;
}

Visit Complete(Visit visit, ChannelOptions options, const Metadata& metadata) {
  const absl::StatusOr<Channel> channel = Channel::Connect(visit.address, options);
  if (!channel.ok()) {
    visit.connection = channel.status();
    visit.loopback = ConnectFailureOf(channel.status()) == ConnectFailure::kNoDevice &&
                     ResolvesToLoopback(SplitAddress(visit.address).host);
    return visit;
  }
  const std::optional<ConnectionInfo> connection = channel->connection();
  if (!connection.has_value()) {
    visit.connection = absl::UnavailableError("the server closed the connection at once");
    return visit;
  }
  visit.connection = *connection;
  visit.loopback = ResolvesToLoopback(connection->peer.host);

  const auto health =
      CheckHealth(*channel, {.timeout = options.connect_timeout, .metadata = &metadata});
  visit.call = health.status();
  if (health.ok() && !health->serving()) visit.not_serving = health->reason();

  // `passed_over` has the reason only as text.
  if (connection->transport == Transport::kTcp && !visit.names_transport) {
    options.transports = {Transport::kRdma};
    visit.rdma_alone = Channel::Connect(visit.address, std::move(options)).status();
  }
  return visit;
}

}  // namespace

std::vector<SelfCall> CallSelf(const Host& host, absl::Duration timeout) {
  std::vector<SelfCall> calls = {{Transport::kShm, "127.0.0.1"}};
  for (const Device& device : host.devices) {
    if (!host.CanOpen(device)) continue;
    for (const Port& port : device.ports) {
      if (const std::optional<std::string> address = port.UsableAddress()) {
        calls.push_back({Transport::kRdma, *address, device.name, port.number});
      }
    }
  }
  calls.push_back({Transport::kTcp, "127.0.0.1"});

  for (SelfCall& call : calls) {
    call.outcome = RunWithin(WatchdogLimit(timeout), [call, timeout] {
                     return ServeAndCall(call.transport, call.host, timeout);
                   }).value_or(Stuck(timeout));
  }
  return calls;
}

Visit VisitServer(const std::string& address, const std::optional<Key>& key, absl::Duration timeout,
                  const Metadata& metadata) {
  const Visit begun = {.address = address,
                       .names_transport = !SplitAddress(address).scheme.empty(),
                       .with_key = key.has_value(),
                       .connection = Stuck(timeout)};
  const ChannelOptions options = {.connect_timeout = timeout, .key = key};
  return RunWithin(WatchdogLimit(timeout), [=] { return Complete(begun, options, metadata); })
      .value_or(begun);
}

}  // namespace darpc::doctor
