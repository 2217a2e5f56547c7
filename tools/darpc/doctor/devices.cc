#include "tools/darpc/doctor/devices.h"

#include <arpa/inet.h>
#include <infiniband/verbs.h>

#include <algorithm>
#include <array>
#include <span>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "tools/darpc/doctor/sysfs.h"

namespace darpc::doctor {
namespace {

using std::filesystem::path;

// An entry of a port's table of global identifiers.
struct Gid {
  in6_addr value;
  std::string interface;  // Empty on InfiniBand. It may belong to another network namespace.
};

std::vector<Gid> ReadGids(const path& port) {
  std::vector<Gid> gids;
  for (const std::string& index : ListDirectory(port / "gids")) {
    in6_addr value = {};
    if (inet_pton(AF_INET6, ReadAttribute(port / "gids" / index).c_str(), &value) == 1 &&
        !IN6_IS_ADDR_UNSPECIFIED(&value)) {
      gids.push_back({value, ReadAttribute(port / "gid_attrs/ndevs" / index)});
    }
  }
  return gids;
}

// Formats the bytes as sysfs writes a hardware address.
std::string WithColons(std::span<const uint8_t> bytes) {
  std::string text;
  for (const uint8_t byte : bytes)
    absl::StrAppendFormat(&text, "%s%02x", text.empty() ? "" : ":", byte);
  return text;
}

// The IP address that a RoCE GID stands for.
std::string AddressOf(const in6_addr& gid) {
  std::array<char, INET6_ADDRSTRLEN> text = {};
  return IN6_IS_ADDR_V4MAPPED(&gid) ? inet_ntop(AF_INET, &gid.s6_addr[12], text.data(), text.size())
                                    : inet_ntop(AF_INET6, &gid, text.data(), text.size());
}

// A RoCE port has a GID for each address of its interfaces, VLANs and bonds included. The addresses
// tell a container's eth0 from the host's.
bool LeadsToRoce(const Interface& interface, const std::vector<Gid>& gids) {
  bool named = false;
  bool has_foreign_address = false;
  for (const Gid& gid : gids) {
    if (gid.interface != interface.name) continue;
    named = true;
    if (IN6_IS_ADDR_LINKLOCAL(&gid.value)) continue;
    if (std::ranges::count(interface.addresses, AddressOf(gid.value)) > 0) return true;
    has_foreign_address = true;
  }
  return named && !has_foreign_address;
}

bool LeadsTo(const Interface& interface, Protocol protocol, const std::vector<Gid>& gids) {
  if (protocol == Protocol::kRoce) return LeadsToRoce(interface, gids);
  if (gids.empty()) return false;
  const std::span<const uint8_t> gid = gids.front().value.s6_addr;
  // An iWARP GID starts with the MAC address, which a VLAN shares.
  if (protocol == Protocol::kIwarp) return interface.hardware_address == WithColons(gid.first(6));
  // An IPoIB address ends with the GID, of which a subnet manager changes all but the GUID.
  return interface.hardware_address.ends_with(":" + WithColons(gid.last(8)));
}

PortState ReadPortState(const path& port) {
  switch (ReadNumber(port / "state").value_or(IBV_PORT_DOWN)) {
    case IBV_PORT_ACTIVE:
    case IBV_PORT_ACTIVE_DEFER:
      return PortState::kActive;
    case IBV_PORT_INIT:
    case IBV_PORT_ARMED:
      return PortState::kInitializing;
    default:
      return PortState::kDown;
  }
}

Port ReadPort(const path& device, int number, const std::vector<Interface>& interfaces) {
  const path directory = device / "ports" / std::to_string(number);
  const std::string physical_state = ReadAttribute(directory / "phys_state");  // "5: LinkUp"
  Port port = {.number = number,
               .state = ReadPortState(directory),
               .physical_state = physical_state.substr(physical_state.find(' ') + 1),
               .rate = ReadAttribute(directory / "rate")};
  const std::optional<int> node_type = ReadNumber(device / "node_type");
  if (node_type == IBV_NODE_RNIC) {
    port.protocol = Protocol::kIwarp;
  } else if (node_type >= IBV_NODE_USNIC) {
    port.protocol = Protocol::kDatagramsOnly;
  } else if (ReadAttribute(directory / "link_layer") == "InfiniBand") {
    port.protocol = Protocol::kInfiniBand;
  }
  const std::vector<Gid> gids = ReadGids(directory);
  for (const Interface& interface : interfaces) {
    if (LeadsTo(interface, port.protocol, gids)) port.interfaces.push_back(interface);
  }
  return port;
}

std::optional<DeviceFile> FindVerbsFile(const path& sysfs, const std::string& device) {
  const path directory = sysfs / "class/infiniband_verbs";
  for (const std::string& name : ListDirectory(directory)) {
    if (ReadAttribute(directory / name / "ibdev") == device) {
      return DeviceFile{"/dev/infiniband/" + name, ReadAttribute(directory / name / "dev")};
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Device> ReadDevices(const path& sysfs, const std::vector<Interface>& interfaces) {
  std::vector<Device> devices;
  for (const std::string& name : ListDirectory(sysfs / "class/infiniband")) {
    const path directory = sysfs / "class/infiniband" / name;
    Device device = {.name = name, .file = FindVerbsFile(sysfs, name)};
    if (const auto node = ReadNumber(directory / "device/numa_node"); node >= 0) {
      device.numa_node = node;
    }
    if (ReadAttribute(directory / "node_desc") == "rxe") {
      device.soft_roce_parent = ReadAttribute(directory / "parent");
    }
    for (const std::string& port : ListDirectory(directory / "ports")) {
      if (int number = 0; absl::SimpleAtoi(port, &number)) {
        device.ports.push_back(ReadPort(directory, number, interfaces));
      }
    }
    devices.push_back(std::move(device));
  }
  return devices;
}

}  // namespace darpc::doctor
