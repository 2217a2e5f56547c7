#include "tools/darpc/doctor/report.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "src/program/printable.h"
#include "tools/darpc/doctor/format.h"

namespace darpc::doctor {
namespace {

// Every line of the report is made here.
template <typename... Pieces>
std::string Line(const Pieces&... pieces) {
  return program::Printable(absl::StrCat(pieces...)) + "\n";
}

const char* Name(Protocol protocol) {
  switch (protocol) {
    case Protocol::kInfiniBand:
      return "InfiniBand";
    case Protocol::kRoce:
      return "RoCE on Ethernet";
    case Protocol::kIwarp:
      return "iWARP on Ethernet";
    case Protocol::kDatagramsOnly:
      return "datagrams only";
  }
  return "unknown";
}

const char* Name(PortState state) {
  switch (state) {
    case PortState::kDown:
      return "down";
    case PortState::kInitializing:
      return "initializing";
    case PortState::kActive:
      return "active";
  }
  return "unknown";
}

const char* Name(Severity severity) {
  switch (severity) {
    case Severity::kNote:
      return "note";
    case Severity::kWarning:
      return "warning";
    case Severity::kError:
      return "error";
  }
  return "unknown";
}

std::string ClassText(std::optional<int> traffic_class) {
  if (!traffic_class.has_value()) return "";
  return absl::StrCat(", with traffic class ", *traffic_class, " (DSCP ", *traffic_class / 4, ")");
}

std::string PortLines(const Port& port) {
  const bool has_rate = port.state != PortState::kDown && !port.rate.empty();
  std::string text = Line("    port ", port.number, ": ", Name(port.state), ", ",
                          Name(port.protocol), has_rate ? ", " + port.rate : "");
  for (const Interface& interface : port.interfaces) {
    text += Line(
        "      ", interface.name, interface.up ? ": " : " (down): ",
        interface.addresses.empty() ? "no IP address" : absl::StrJoin(interface.addresses, ", "));
  }
  return text;
}

std::string DeviceLines(const Host& host) {
  if (host.devices.empty()) return Line("  none");
  std::string text;
  for (const Device& device : host.devices) {
    text += Line("  ", device.name,
                 device.numa_node ? absl::StrCat(", on NUMA node ", *device.numa_node)
                                  : ", on no particular NUMA node",
                 host.CanOpen(device) ? "" : ", cannot be opened");
    for (const Port& port : device.ports) text += PortLines(port);
  }
  return text;
}

std::string MemoryLines(const Host& host) {
  std::string text;
  for (const NumaNode& node : host.numa_nodes) {
    text += Line("  NUMA node ", node.number, ": ",
                 node.cpus.empty() ? "no CPUs" : "CPUs " + node.cpus);
  }
  if (host.numa_nodes.empty()) text += Line("  NUMA nodes: the kernel shows none");
  const LockedMemory& locked = host.locked_memory;
  text += Line("  locked-memory limit: ", locked.limit ? SizeText(*locked.limit) : "none",
               "; darpc's budget: ", SizeText(locked.budget));
  const HugePages& pages = host.huge_pages;
  return text + Line("  huge pages of 2 MiB: ", pages.free, " free of ", pages.reserved,
                     "; transparent: ", pages.transparent.empty() ? "none" : pages.transparent);
}

}  // namespace

std::string HostReport(const Host& host) {
  return Line("RDMA devices") + DeviceLines(host) + Line("Memory") + MemoryLines(host);
}

std::string SelfCallReport(const std::vector<SelfCall>& calls) {
  std::string text = Line("Calls to itself");
  for (const SelfCall& call : calls) {
    text += Line("  ", CallName(call), call.outcome.ok() ? ": ok" : ": failed",
                 ClassText(call.traffic_class));
  }
  if (std::ranges::count(calls, Transport::kRdma, &SelfCall::transport) == 0) {
    text += Line("  rdma: no usable device");
  }
  return text;
}

std::string ServerReport(const ServerProbe& probe) {
  std::string text = Line("A client of ", probe.address);
  if (!probe.connection.ok()) return text + Line("  cannot connect");
  const ConnectionInfo& connection = *probe.connection;
  text += Line("  takes ", TransportText(connection.transport), ", to ", connection.peer.ToString(),
               ClassText(connection.traffic_class));
  if (!connection.passed_over.empty()) {
    text += Line("  passes over ", connection.passed_over);
  } else if (probe.names_transport && connection.transport != Transport::kShm) {
    text += Line("  tries nothing faster, since the address names its transport");
  }
  if (probe.call.ok()) text += Line("  finds it ", probe.not_serving ? "not serving" : "serving");
  return text;
}

std::string FindingsReport(const Findings& findings) {
  std::string text = Line("Findings");
  if (findings.empty()) text += Line("  none");
  for (const Finding& finding : findings) {
    text += Line("  ", Name(finding.severity), " [", finding.name, "]: ", finding.problem);
    text += Line("    cure: ", finding.cure);
    for (const std::string& command : finding.commands) text += Line("      $ ", command);
  }
  return text;
}

}  // namespace darpc::doctor
