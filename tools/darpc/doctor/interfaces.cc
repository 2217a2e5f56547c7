#include "tools/darpc/doctor/interfaces.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <array>
#include <memory>

#include "tools/darpc/doctor/sysfs.h"

namespace darpc::doctor {
namespace {

// Returns nothing for a link-local IPv6 address, or for an address that is not IP.
std::optional<std::string> RoutableAddress(const sockaddr* address) {
  if (address == nullptr) return std::nullopt;
  std::array<char, INET6_ADDRSTRLEN> text = {};
  if (address->sa_family == AF_INET) {
    const in_addr& ip = reinterpret_cast<const sockaddr_in*>(address)->sin_addr;
    return inet_ntop(AF_INET, &ip, text.data(), text.size());
  }
  if (address->sa_family != AF_INET6) return std::nullopt;
  const in6_addr& ip = reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr;
  if (IN6_IS_ADDR_LINKLOCAL(&ip)) return std::nullopt;
  return inet_ntop(AF_INET6, &ip, text.data(), text.size());
}

Interface NewInterface(const std::string& name, unsigned flags) {
  const std::filesystem::path directory = std::filesystem::path("/sys/class/net") / name;
  std::error_code no_driver;
  return {.name = name,
          .up = (flags & IFF_UP) != 0,
          .loopback = (flags & IFF_LOOPBACK) != 0,
          .hardware_address = ReadAttribute(directory / "address"),
          .driver = read_symlink(directory / "device/driver", no_driver).filename()};
}

}  // namespace

std::vector<Interface> ListInterfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, &freeifaddrs);

  std::vector<Interface> interfaces;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const std::string label = entry->ifa_name;  // An alias is "eth0:1".
    const std::string name = label.substr(0, label.find(':'));
    auto known = std::ranges::find(interfaces, name, &Interface::name);
    Interface& interface = known != interfaces.end()
                               ? *known
                               : interfaces.emplace_back(NewInterface(name, entry->ifa_flags));
    if (auto ip = RoutableAddress(entry->ifa_addr)) interface.addresses.push_back(*std::move(ip));
  }
  return interfaces;
}

}  // namespace darpc::doctor
