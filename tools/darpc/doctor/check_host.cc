#include <algorithm>

#include "absl/strings/str_cat.h"
#include "tools/darpc/doctor/checks.h"
#include "tools/darpc/doctor/format.h"

namespace darpc::doctor {
namespace {

// Leaves room, beside the slots' reserves, for a message of the default largest size.
constexpr uint64_t kAmpleLimit = uint64_t{256} << 20;

bool IsLow(const std::optional<uint64_t>& limit) { return limit && *limit < kAmpleLimit; }

Finding LowLimit(const Host& host) {
  const LockedMemory& memory = host.locked_memory;
  Finding finding = {
      .severity = host.devices.empty() ? Severity::kNote : Severity::kWarning,
      .name = "low-limit",
      .problem = absl::StrCat("the locked-memory limit is ", SizeText(*memory.limit),
                              "; on rdma that means few connections, and copies of bulk data"),
      .cure =
          "raise it: memlock in /etc/security/limits.conf, LimitMEMLOCK=infinity in a systemd "
          "unit, --ulimit memlock=-1 for a container; or for this shell"};
  if (IsLow(memory.hard_limit)) {
    finding.commands = {AsRoot(host, "prlimit --pid $$ --memlock=unlimited")};
  } else {
    finding.commands = {memory.hard_limit ? absl::StrCat("ulimit -l ", *memory.hard_limit >> 10)
                                          : "ulimit -l unlimited"};
  }
  return finding;
}

Finding NoHugePages(const Host& host) {
  return {.severity = Severity::kNote,
          .name = "no-huge-pages",
          .problem =
              "transparent huge pages are off, so large buffers are slower to register and to use",
          .cure = "let the programs that ask for them have them",
          .commands = {
              AsRoot(host, "sh -c 'echo madvise >/sys/kernel/mm/transparent_hugepage/enabled'")}};
}

}  // namespace

Findings CheckMemory(const Host& host) {
  Findings findings;
  if (IsLow(host.locked_memory.limit)) findings.push_back(LowLimit(host));
  const HugePages& pages = host.huge_pages;
  if (pages.transparent != "always" && pages.transparent != "madvise") {
    findings.push_back(NoHugePages(host));
  }
  return findings;
}

Findings CheckSelfCall(const Host& host, const SelfCall& call) {
  if (call.outcome.ok()) return {};
  Finding finding = {.name = "self-call",
                     .problem = absl::StrCat("a call to itself failed on ", CallName(call), ": ",
                                             MessageText(call.outcome))};
  const bool rdma = call.transport == Transport::kRdma;
  const auto loopback = std::ranges::find_if(host.interfaces, &Interface::loopback);
  const auto device = std::ranges::find(host.devices, call.device, &Device::name);
  if (rdma && absl::IsResourceExhausted(call.outcome) && IsLow(host.locked_memory.limit)) {
    finding.cure = "raise the locked-memory limit; see low-limit";
  } else if (loopback != host.interfaces.end() && !loopback->up) {
    finding.cure = "bring the loopback interface up";
    finding.commands = {AsRoot(host, "ip link set " + ShellQuote(loopback->name) + " up")};
  } else if (device != host.devices.end() && !device->soft_roce_parent.empty()) {
    finding.cure = "Soft-RoCE may not recover once its interface has been down; add it anew";
    finding.commands = {RecreateSoftRoceCommand(host, *device)};
  } else if (rdma) {
    finding.cure = "see the kernel's log, and whether rping (rdmacm-utils) fails too";
    finding.commands = {AsRoot(host, "dmesg")};
  } else {
    finding.cure = "look for a limit (ulimit -a), a firewall rule or a sandbox that forbids it";
  }
  return {finding};
}

}  // namespace darpc::doctor
