#include "tools/darpc/doctor/probe.h"

#include <google/protobuf/unknown_field_set.h>
#include <netdb.h>
#include <netinet/in.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "darpc/server.h"
#include "darpc/status.h"
#include "darpc/v1/health.darpc.h"
#include "tools/darpc/doctor/format.h"
#include "tools/darpc/doctor/watchdog.h"

namespace darpc::doctor {
namespace {

// The library bounds each step of a probe, of which there are at most five. The watchdog's limit
// matters only if a driver or a resolver blocks a thread.
absl::Duration WatchdogLimit(absl::Duration timeout) { return 5 * timeout + absl::Seconds(5); }

absl::Status Stuck(absl::Duration timeout) {
  return absl::DeadlineExceededError("stuck for " + absl::FormatDuration(WatchdogLimit(timeout)));
}

absl::StatusOr<v1::CheckHealthReply> CheckHealth(const Channel& channel,
                                                 const CallOptions& options) {
  return v1::HealthRpc::Stub(channel).Check(v1::CheckHealthRequest(), options).Get();
}

// Small packets pass between ports whose MTUs differ, and full packets do not. The server keeps the
// padding as a field that it does not know.
absl::Status SendFullPackets(const Channel& channel, const CallOptions& options) {
  constexpr int kUnusedField = 1000;
  constexpr int kTwoPackets = 2 * 4096;
  constexpr int kFieldOverhead = 8;
  const int limit = channel.connection().value_or(ConnectionInfo()).max_message_size;
  v1::CheckHealthRequest request;
  v1::CheckHealthRequest::GetReflection()->MutableUnknownFields(&request)->AddLengthDelimited(
      kUnusedField, std::string(std::clamp(limit - kFieldOverhead, 0, kTwoPackets), '.'));
  return v1::HealthRpc::Stub(channel).Check(request, options).Get().status();
}

// Returns the connection that it has used.
absl::StatusOr<ConnectionInfo> ServeAndCall(Transport transport, const std::string& host,
                                            ChannelOptions options) {
  const absl::Duration timeout = options.connect_timeout;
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

  options.key = key;
  const absl::StatusOr<Channel> channel = Channel::Connect(server->address(), std::move(options));
  if (!channel.ok()) return channel.status();
  if (const auto health = CheckHealth(*channel, {.timeout = timeout}); !health.ok())
    return health.status();
  return channel->connection().value_or(ConnectionInfo());
}

bool IsLoopbackOrWildcard(const sockaddr& address) {
  if (address.sa_family == AF_INET) {
    const in_addr_t ip = ntohl(reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr);
    return ip >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET || ip == INADDR_ANY;
  }
  const in6_addr& ip = reinterpret_cast<const sockaddr_in6&>(address).sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(&ip) || IN6_IS_ADDR_UNSPECIFIED(&ip);
}

// A name can also resolve to loopback: Debian gives a host's own name the address 127.0.1.1.
bool ResolvesToLoopback(const std::string& host) {
  addrinfo* first = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, nullptr, &first) != 0) return false;
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, &freeaddrinfo);
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    if (!IsLoopbackOrWildcard(*entry->ai_addr)) return false;
  }
  return true;
}

ServerProbe ConnectAndCall(ServerProbe probe, ChannelOptions options, const Metadata& metadata) {
  const absl::StatusOr<Channel> channel = Channel::Connect(probe.address, options);
  if (!channel.ok()) {
    probe.connection = channel.status();
    probe.loopback = ConnectFailureOf(channel.status()) == ConnectFailure::kNoDevice &&
                     ResolvesToLoopback(SplitAddress(probe.address).host);
    return probe;
  }
  const std::optional<ConnectionInfo> connection = channel->connection();
  if (!connection.has_value()) {
    probe.connection = absl::UnavailableError("the server closed the connection at once");
    return probe;
  }
  probe.connection = *connection;
  probe.loopback = ResolvesToLoopback(connection->peer.host);

  const auto health =
      CheckHealth(*channel, {.timeout = options.connect_timeout, .metadata = &metadata});
  probe.call = health.status();
  if (health.ok() && !health->serving()) probe.not_serving = health->reason();
  if (health.ok()) {
    probe.full_packets =
        SendFullPackets(*channel, {.timeout = options.connect_timeout, .metadata = &metadata});
  }

  // `passed_over` has the reason only as text.
  if (connection->transport == Transport::kTcp && !probe.names_transport) {
    options.transports = {Transport::kRdma};
    probe.rdma_alone = Channel::Connect(probe.address, std::move(options)).status();
  }
  return probe;
}

}  // namespace

std::vector<SelfCall> CallSelf(const Host& host, const ChannelOptions& options) {
  const absl::Duration timeout = options.connect_timeout;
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
    const absl::StatusOr<ConnectionInfo> connection =
        RunWithTimeout(WatchdogLimit(timeout), [call, options] {
          return ServeAndCall(call.transport, call.host, options);
        }).value_or(Stuck(timeout));
    call.outcome = connection.status();
    if (connection.ok()) call.traffic_class = connection->traffic_class;
  }
  return calls;
}

ServerProbe ProbeServer(const std::string& address, const ChannelOptions& options,
                        const Metadata& metadata) {
  const absl::Duration timeout = options.connect_timeout;
  const ServerProbe begun = {.address = address,
                             .names_transport = !SplitAddress(address).scheme.empty() ||
                                                options.tls.has_value() ||
                                                !options.transports.empty(),
                             .with_key = options.key.has_value(),
                             .connection = Stuck(timeout)};

  return RunWithTimeout(WatchdogLimit(timeout),
                        [=] { return ConnectAndCall(begun, options, metadata); })
      .value_or(begun);
}

}  // namespace darpc::doctor
