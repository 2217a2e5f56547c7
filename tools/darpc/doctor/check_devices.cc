#include <algorithm>
#include <array>
#include <cerrno>
#include <map>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tools/darpc/doctor/checks.h"
#include "tools/darpc/doctor/format.h"

namespace darpc::doctor {
namespace {

// Network drivers whose RDMA support is in a separate module.
constexpr std::array<std::pair<std::string_view, const char*>, 7> kRdmaModules = {{
    {"bnxt_en", "bnxt_re"},
    {"cxgb4", "iw_cxgb4"},
    {"i40e", "irdma"},
    {"ice", "irdma"},
    {"mlx4_core", "mlx4_ib"},
    {"mlx5_core", "mlx5_ib"},
    {"qede", "qedr"},
}};

Finding NoDevice(const Host& host) {
  Finding finding = {.severity = Severity::kWarning,
                     .name = "no-device",
                     .problem = "this host has no RDMA device, so darpc uses shm and tcp"};
  for (const Interface& interface : host.interfaces) {
    for (const auto& [driver, module] : kRdmaModules) {
      if (interface.driver != driver) continue;
      finding.cure =
          absl::StrCat("the adapter of ", interface.name, " may do RDMA; load its driver");
      finding.commands = {AsRoot(host, absl::StrCat("modprobe ", module))};
      return finding;
    }
  }
  const auto carrier = std::ranges::find_if(host.interfaces, [](const Interface& interface) {
    return interface.up && !interface.loopback && !interface.addresses.empty();
  });
  const std::string name = carrier != host.interfaces.end() ? carrier->name : "INTERFACE";
  finding.cure =
      "to try rdma without the hardware, add Soft-RoCE (on the host, not in a container)";
  if (!host.soft_roce_loaded) finding.commands.push_back(AsRoot(host, "modprobe rdma_rxe"));
  finding.commands.push_back(
      AsRoot(host, "rdma link add rxe0 type rxe netdev " + ShellQuote(name)));
  return finding;
}

void CheckModules(const Host& host, Findings& findings) {
  std::vector<std::string> missing;
  if (std::ranges::none_of(host.devices, [](const Device& d) { return d.file.has_value(); })) {
    missing.emplace_back("ib_uverbs");
  }
  if (!host.connection_manager.has_value()) missing.emplace_back("rdma_ucm");
  if (missing.empty()) return;
  findings.push_back({.name = "no-module",
                      .problem = "programs cannot use RDMA devices while the kernel lacks " +
                                 absl::StrJoin(missing, " and "),
                      .cure = "load what is missing",
                      .commands = {AsRoot(host, "modprobe -a " + absl::StrJoin(missing, " "))}});
}

// The finding for `files`, all of which fail to open with `error`.
Finding UnopenedFiles(const Host& host, int error, const std::vector<DeviceFile>& files) {
  std::vector<std::string> paths;
  paths.reserve(files.size());
  for (const DeviceFile& file : files) paths.push_back(file.path);
  Finding finding = {
      .name = "no-permission",
      .problem = absl::StrCat("cannot open ", absl::StrJoin(paths, ", "), ": ", ErrorText(error))};
  switch (error) {
    case ENOENT:
      finding.name = "no-device-file";
      finding.cure = "start a container with --device /dev/infiniband; elsewhere, make the files";
      finding.commands = {AsRoot(host, "mkdir -p /dev/infiniband")};
      for (const DeviceFile& file : files) {
        finding.commands.push_back(
            AsRoot(host, absl::StrCat("mknod -m 666 ", file.path, " c ",
                                      absl::StrReplaceAll(file.numbers, {{":", " "}}))));
      }
      break;
    case EACCES:
      finding.cure = "open them to all users, as the udev rules of the rdma-core package do";
      finding.commands = {AsRoot(host, "chmod a+rw " + absl::StrJoin(paths, " "))};
      break;
    case EPERM:
      finding.cure =
          "a device cgroup forbids it: start a container with --device /dev/infiniband, for which "
          "a volume is no substitute; or take PrivateDevices and DevicePolicy out of a systemd "
          "unit";
      break;
    default:
      finding.name = "bad-device-file";
      finding.cure = "if the driver was reloaded, restart the container; else see the kernel's log";
      finding.commands = {AsRoot(host, "dmesg")};
  }
  return finding;
}

void CheckFiles(const Host& host, Findings& findings) {
  std::map<int, std::vector<DeviceFile>> by_error;
  const auto add = [&](const std::optional<DeviceFile>& file) {
    if (file.has_value() && file->open_error != 0) by_error[file->open_error].push_back(*file);
  };
  for (const Device& device : host.devices) add(device.file);
  add(host.connection_manager);
  for (const auto& [error, files] : by_error) findings.push_back(UnopenedFiles(host, error, files));
}

void CheckProviders(const Host& host, Findings& findings) {
  std::vector<std::string> unserved;
  for (const Device& device : host.devices) {
    // libibverbs also leaves out a device whose file it cannot find.
    if (!device.listed && device.file.has_value() && device.file->open_error == 0) {
      unserved.push_back(device.name);
    }
  }
  if (unserved.empty()) return;
  findings.push_back(
      {.name = "no-provider",
       .problem = "libibverbs has no provider library for " + absl::StrJoin(unserved, ", "),
       .cure = "install the providers where the program runs, which may be a container's image",
       .commands = {AsRoot(host, "apt-get install ibverbs-providers")}});
}

Finding NoInterface(const Host& host, const std::string& name, Protocol protocol) {
  Finding finding = {.name = "no-interface",
                     .problem = name + " has no network interface in this network namespace",
                     .cure = "start a container with --network host"};
  if (protocol == Protocol::kInfiniBand) {
    finding.cure += "; elsewhere, load IPoIB, since darpc finds its peers by IP address";
    finding.commands = {AsRoot(host, "modprobe ib_ipoib")};
  }
  return finding;
}

// Reports the first reason why a port is unusable.
Finding UnusablePort(const Host& host, const Device& device, const Port& port) {
  const std::string name = PortName(device.name, port.number);
  if (port.protocol == Protocol::kDatagramsOnly) {
    return {.name = "no-reliable-connections",
            .problem =
                name + " has no reliable connections, which darpc needs, so darpc uses shm and tcp",
            .cure = "for rdma, use an InfiniBand, RoCE or iWARP device; EFA is none of these"};
  }
  // An IPoIB interface does not affect its port's state.
  const bool switched_off =
      !port.interfaces.empty() && std::ranges::none_of(port.interfaces, &Interface::up) &&
      (port.protocol != Protocol::kInfiniBand || port.state == PortState::kActive);
  if (port.state == PortState::kInitializing && port.protocol == Protocol::kInfiniBand) {
    return {.name = "no-subnet-manager",
            .problem = name + " has a link, but no subnet manager has activated it",
            .cure = "run one on a switch, or on one host of the fabric (the opensm package)",
            .commands = {AsRoot(host, "systemctl start opensm")}};
  }
  if (port.state != PortState::kActive && !switched_off) {
    return {.name = "port-down",
            .problem = absl::StrCat(name, " is down: it has no link (", port.physical_state, ")"),
            .cure = "check its cable, and the port at the other end"};
  }
  if (port.interfaces.empty()) return NoInterface(host, name, port.protocol);

  // An interface with an address only needs to be brought up. If there is none, an interface that
  // is up needs an address.
  const Interface& best = *std::ranges::max_element(port.interfaces, {}, [](const Interface& i) {
    return std::pair(!i.addresses.empty(), i.up);
  });
  if (!best.up) {
    Finding finding = {
        .name = "port-down",
        .problem = absl::StrCat(name, " is out of use: its interface ", best.name, " is down"),
        .cure = "bring the interface up",
        .commands = {AsRoot(host, "ip link set " + ShellQuote(best.name) + " up")}};
    if (!device.soft_roce_parent.empty()) {
      finding.cure += ", and add the Soft-RoCE device anew, since it may not recover";
      finding.commands.push_back(RecreateSoftRoceCommand(host, device));
    }
    return finding;
  }
  return {.name = "no-ip-address",
          .problem = name + " has no IP address, and darpc finds its peers by one",
          .cure = "give its interface an address in the peers' subnet",
          .commands = {AsRoot(host, "ip address add ADDRESS/PREFIX dev " + ShellQuote(best.name))}};
}

}  // namespace

Findings CheckDevices(const Host& host) {
  if (host.devices.empty()) return {NoDevice(host)};
  Findings findings;
  CheckModules(host, findings);
  CheckFiles(host, findings);
  CheckProviders(host, findings);
  for (const Device& device : host.devices) {
    for (const Port& port : device.ports) {
      if (!port.UsableAddress()) findings.push_back(UnusablePort(host, device, port));
    }
  }
  // Neither a spare port without a cable nor a device of another kind is a fault of the host's.
  const bool could_work = std::ranges::any_of(host.devices, [](const Device& device) {
    return device.ports.empty() || device.ports.front().protocol != Protocol::kDatagramsOnly;
  });
  const Severity severity =
      could_work && !host.RdmaAddress() ? Severity::kError : Severity::kWarning;
  for (Finding& finding : findings) finding.severity = severity;
  return findings;
}

}  // namespace darpc::doctor
