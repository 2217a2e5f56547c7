// The facts that the doctor gathers. The functions in checks.h turn them into findings.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/channel.h"
#include "darpc/transport.h"

namespace darpc::doctor {

// A network interface in this process's namespace.
struct Interface {
  std::string name = {};
  bool up = false;  // The administrative state, which does not depend on the cable.
  bool loopback = false;
  std::string hardware_address = {};  // "02:00:5e:10:00:01"; 20 bytes on IPoIB.
  std::string driver = {};            // Empty for a virtual interface.

  // IPv4 addresses come first. Link-local IPv6 addresses are left out, because they mean nothing
  // without a scope.
  std::vector<std::string> addresses = {};
};

enum class Protocol {
  kInfiniBand,
  kRoce,
  kIwarp,
  kDatagramsOnly,  // EFA and usNIC have no reliable connections.
};

enum class PortState {
  kDown,
  kInitializing,  // The link is up, but no subnet manager has activated the port.
  kActive,
};

struct Port {
  int number = 0;
  Protocol protocol = Protocol::kRoce;
  PortState state = PortState::kDown;
  std::string physical_state = {};         // "LinkUp", "Polling", "Disabled"...
  std::string rate = {};                   // "100 Gb/sec (4X EDR)"
  std::vector<Interface> interfaces = {};  // The interfaces whose addresses use this port.

  // Empty unless the port can carry a connection.
  std::optional<std::string> UsableAddress() const {
    if (state != PortState::kActive || protocol == Protocol::kDatagramsOnly) return std::nullopt;
    for (const Interface& interface : interfaces) {
      if (interface.up && !interface.addresses.empty()) return interface.addresses.front();
    }
    return std::nullopt;
  }
};

// A character device in /dev/infiniband.
struct DeviceFile {
  std::string path = {};
  std::string numbers = {};  // "MAJOR:MINOR"
  int open_error = 0;        // The errno from opening it to read and write.
};

struct Device {
  std::string name = {};
  std::optional<int> numa_node = {};
  std::optional<DeviceFile> file = {};  // Empty without the ib_uverbs module.

  // Whether libibverbs lists it, which takes a provider library and a file that exists.
  bool listed = false;

  std::vector<Port> ports = {};

  // The interface on which a Soft-RoCE device was added. Empty for any other device.
  std::string soft_roce_parent = {};
};

struct NumaNode {
  int number = 0;
  std::string cpus = {};  // "0-15,32-47"
};

// The sizes are in bytes. A limit is empty if there is none.
struct LockedMemory {
  std::optional<uint64_t> limit = {};
  std::optional<uint64_t> hard_limit = {};
  uint64_t budget = 0;
};

// Counts pages of 2 MiB, the size that darpc asks for.
struct HugePages {
  int64_t reserved = 0;
  int64_t free = 0;
  std::string transparent = {};  // "always", "madvise" or "never"; empty if the kernel has none.
};

struct Host {
  std::vector<Device> devices = {};
  std::optional<DeviceFile> connection_manager = {};  // Empty without the rdma_ucm module.
  std::vector<Interface> interfaces = {};
  std::vector<NumaNode> numa_nodes = {};
  LockedMemory locked_memory = {};
  HugePages huge_pages = {};
  bool soft_roce_loaded = false;
  bool root = false;

  // Whether this process can open the device. The state of its ports is ignored.
  bool CanOpen(const Device& device) const {
    const auto opens = [](const auto& file) { return file.has_value() && file->open_error == 0; };
    return device.listed && opens(device.file) && opens(connection_manager);
  }

  // Returns the address of the first port on which rdma should work.
  std::optional<std::string> RdmaAddress() const {
    for (const Device& device : devices) {
      if (!CanOpen(device)) continue;
      for (const Port& port : device.ports) {
        if (auto address = port.UsableAddress()) return address;
      }
    }
    return std::nullopt;
  }
};

// A call to a server in the doctor's own process.
struct SelfCall {
  Transport transport = Transport::kShm;
  std::string host = {};    // A numeric address.
  std::string device = {};  // The device and its port are set only on rdma.
  int port = 0;
  absl::Status outcome = {};
  std::optional<int> traffic_class = {};
};

// The result of connecting to one address as a client would.
struct ServerProbe {
  std::string address = {};
  bool names_transport = false;
  bool loopback = false;  // Also true for a wildcard, which a client treats as loopback.
  bool with_key = false;
  absl::StatusOr<ConnectionInfo> connection = absl::UnknownError("not tried");

  // The rest is known only if there was a connection.
  absl::Status call = {};                       // The status of the health check.
  absl::Status full_packets = {};               // The status of a health check that fills packets.
  std::optional<std::string> not_serving = {};  // The server's reason, which is untrusted text.
  absl::Status rdma_alone = {};  // The result of trying only rdma, after a fallback to tcp.
};

}  // namespace darpc::doctor
