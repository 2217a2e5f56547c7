#include "tests/support/simnic/routing.h"

#include <ifaddrs.h>

#include <algorithm>

#include "tests/support/simnic/cm_id.h"
#include "tests/support/simnic/nic.h"

namespace darpc::simnic {
namespace {

using State = Id::State;

constexpr uint16_t kFirstEphemeralPort = 32768;
constexpr uint16_t kEphemeralPorts = 16384;
constexpr int kMaxBacklog = 1024;

Device* Owner(const Address& address) {
  if (address.host == kDevice0Address || address.host == kDevice0AddressV6) return &devices()[0];
  return address.host == kDevice1Address ? &devices()[1] : nullptr;
}

bool HasNoDevice(const Address& address) {
  return address.host == kNoDeviceAddress || (Owner(address) != nullptr && !DeviceAt(address));
}

// Whether an id that is bound to `bound` takes what is sent to `address`. Ports are not compared.
bool Accepts(const Address& bound, bool v6_only, const Address& address) {
  if (!bound.IsWildcard()) return bound.host == address.host;
  return bound.IsV6() ? address.IsV6() || !v6_only : !address.IsV6();
}

// Ids that all have REUSEADDR may share an address until one of them listens.
bool IsTaken(const Id& id, const Address& address) {
  const auto [first, last] = nic().ids_by_port.equal_range(address.port);
  return std::any_of(first, last, [&](const auto& entry) {
    const Id& other = *entry.second;
    if (&other == &id) return false;
    if (id.reuse_address && other.reuse_address && other.state != State::kListening) return false;
    return Accepts(other.local, other.v6_only, address) ||
           Accepts(address, id.v6_only, other.local);
  });
}

// 0 if there is none.
uint16_t FreePort() {
  for (int tries = 0; tries < kEphemeralPorts; ++tries) {
    const uint16_t port = kFirstEphemeralPort + nic().ports_handed_out++ % kEphemeralPorts;
    if (!nic().ids_by_port.contains(port)) return port;
  }
  return 0;
}

// Returns an errno value, or 0. Like the kernel, it binds loopback to no device.
int Bind(Id& id, std::optional<Address> address) {
  if (!address) return EAFNOSUPPORT;
  if (HasNoDevice(*address)) return ENODEV;
  Device* device = DeviceAt(*address);
  if (device == nullptr && !address->IsWildcard() && !address->IsLoopback()) return EADDRNOTAVAIL;
  if (address->port == 0) address->port = FreePort();
  if (address->port == 0) return EADDRNOTAVAIL;
  if (IsTaken(id, *address)) return EADDRINUSE;
  SetRoute(id, device, *address, {});
  nic().ids_by_port.emplace(address->port, &id);
  id.state = State::kBound;
  return 0;
}

// The errno value with which resolving `remote` fails, or 0.
int ResolutionError(const Address& remote, const Device& source) {
  if (HasNoDevice(remote) || remote.IsLoopback() || remote.IsWildcard() ||
      source.health == Device::Health::kRemoved) {
    return ENODEV;
  }
  if (remote.host == kUnroutableAddress || !source.port_up) return ENETUNREACH;
  const bool answers =
      Owner(remote) != nullptr || remote.host == kNoPathAddress || remote.host == kBlackHoleAddress;
  return answers && !ShouldInject(nic().script.rates.connect_fails) ? 0 : ETIMEDOUT;
}

void Resolve(Id& id, const Address& remote) {
  Device* source = id.verbs != nullptr ? &DeviceOf(id.verbs) : Owner(remote);
  if (source == nullptr) source = &devices()[0];
  if (const int error = ResolutionError(remote, *source)) {
    Post(id, RDMA_CM_EVENT_ADDR_ERROR, -error);
    return;
  }
  Address local = id.local;
  if (id.verbs == nullptr) local.host = Owner(remote) != nullptr ? remote.host : kDevice0Address;
  SetRoute(id, source, local, remote);
  id.state = State::kAddressResolved;
  Post(id, RDMA_CM_EVENT_ADDR_RESOLVED);
}

}  // namespace

Device* DeviceAt(const Address& address) {
  Device* device = Owner(address);
  return device != nullptr && device->health != Device::Health::kRemoved ? device : nullptr;
}

Id* ListenerAt(const Address& address) {
  const auto [first, last] = nic().ids_by_port.equal_range(address.port);
  const auto found = std::find_if(first, last, [&](const auto& entry) {
    const Id& id = *entry.second;
    return id.state == State::kListening && !id.address_moved &&
           Accepts(id.local, id.v6_only, address);
  });
  return found == last ? nullptr : found->second;
}

void SetRoute(Id& id, Device* device, const Address& local, const Address& remote) {
  id.verbs = device;
  id.port_num = device != nullptr ? 1 : 0;
  id.route.path_rec = traits().iwarp ? nullptr : &id.path;
  id.route.num_paths = traits().iwarp ? 0 : 1;
  id.local = local;
  id.remote = remote;
  id.route.addr.src_storage = local.ToSockaddr();
  if (!remote.host.empty()) id.route.addr.dst_storage = remote.ToSockaddr();
}

void ReleasePort(const Id& id) {
  const auto [first, last] = nic().ids_by_port.equal_range(id.local.port);
  const auto found =
      std::find_if(first, last, [&](const auto& entry) { return entry.second == &id; });
  if (found != last) nic().ids_by_port.erase(found);
}

extern "C" {

// The simulated host has an interface for each device.
int getifaddrs(ifaddrs** ifap) noexcept {
  static std::array addresses = {Address{kDevice0Address}.ToSockaddr(),
                                 Address{kDevice1Address}.ToSockaddr()};
  static std::array<std::array<char, 5>, kDeviceCount> names = {{{"sim0"}, {"sim1"}}};
  static std::array<ifaddrs, kDeviceCount> entries = [] {
    std::array<ifaddrs, kDeviceCount> made = {};
    for (size_t i = 0; i < made.size(); ++i) {
      made[i].ifa_name = names[i].data();
      made[i].ifa_addr = reinterpret_cast<sockaddr*>(&addresses[i]);
    }
    made.front().ifa_next = &entries.back();
    return made;
  }();
  *ifap = entries.data();
  return 0;
}

void freeifaddrs(ifaddrs* /*list*/) noexcept {}

int rdma_bind_addr(rdma_cm_id* id, sockaddr* addr) {
  const auto lock = Lock();
  Id* live = BeginCall(id, __func__, Call::kBindAddr, {State::kIdle});
  if (live == nullptr) return -1;
  if (const int error = Bind(*live, Address::From(addr))) return FailWithErrno(error);
  return 0;
}

int rdma_listen(rdma_cm_id* id, int backlog) {
  const auto lock = Lock();
  Id* live = BeginCall(id, __func__, Call::kListen, {State::kBound});
  if (live == nullptr) return -1;
  if (IsTaken(*live, live->local)) return FailWithErrno(EADDRINUSE);
  nic().settings.backlog = backlog;
  live->backlog_left = backlog > 0 ? std::min(backlog, kMaxBacklog) : kMaxBacklog;
  live->state = State::kListening;
  return 0;
}

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* src_addr, sockaddr* dst_addr, int /*timeout_ms*/) {
  const auto lock = Lock();
  Id* live = BeginCall(id, __func__, Call::kResolveAddr, {State::kIdle, State::kBound});
  if (live == nullptr) return -1;
  const std::optional<Address> remote = Address::From(dst_addr);
  if (!remote) return FailWithErrno(EAFNOSUPPORT);
  if (live->state == State::kIdle) {
    const Address any = {.host = remote->IsV6() ? "::" : "0.0.0.0"};
    const int error = Bind(*live, Address::From(src_addr).value_or(any));
    if (error != 0) return FailWithErrno(error);
  }
  if (live->local.IsV6() != remote->IsV6()) return FailWithErrno(EINVAL);
  Resolve(*live, *remote);
  return 0;
}

int rdma_resolve_route(rdma_cm_id* id, int /*timeout_ms*/) {
  const auto lock = Lock();
  Id* live = BeginCall(id, __func__, Call::kResolveRoute, {State::kAddressResolved});
  if (live == nullptr) return -1;
  if (live->remote.host == kNoPathAddress) {
    Post(*live, RDMA_CM_EVENT_ROUTE_ERROR, -EHOSTUNREACH);
  } else if (ShouldInject(nic().script.rates.connect_fails)) {
    Post(*live, RDMA_CM_EVENT_ROUTE_ERROR, -ETIMEDOUT);
  } else {
    live->state = State::kRouteResolved;
    Post(*live, RDMA_CM_EVENT_ROUTE_RESOLVED);
  }
  return 0;
}

}  // extern "C"

}  // namespace darpc::simnic
