#include "tools/darpc/doctor/doctor.h"

#include <algorithm>
#include <cstdio>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "darpc/status.h"
#include "tools/darpc/doctor/checks.h"
#include "tools/darpc/doctor/host.h"
#include "tools/darpc/doctor/probe.h"
#include "tools/darpc/doctor/report.h"
#include "tools/darpc/doctor/watchdog.h"

namespace darpc::doctor {
namespace {

// A short timeout for the server must not make this host look broken.
constexpr absl::Duration kMinHostTimeout = absl::Seconds(5);

void Print(const std::string& section) {
  std::fputs(section.c_str(), stdout);
  std::fflush(stdout);
}

// Probes each address of a list separately, so that a working address cannot hide a broken one.
absl::StatusOr<std::vector<ServerProbe>> ProbeServers(const Settings& settings) {
  std::vector<ServerProbe> probes;
  if (settings.address.empty()) return probes;
  ChannelOptions options = settings.channel;
  options.connect_timeout = settings.timeout;
  for (const absl::string_view piece : absl::StrSplit(settings.address, ',')) {
    const std::string address(absl::StripAsciiWhitespace(piece));
    const ServerProbe& probe =
        probes.emplace_back(ProbeServer(address, options, settings.metadata));
    // A server may reject with any code, so only an error without a ConnectFailure is the user's
    // mistake.
    const absl::Status& status = probe.connection.status();
    if (absl::IsInvalidArgument(status) && !ConnectFailureOf(status)) return status;
  }
  return probes;
}

absl::Status ToStatus(const Findings& findings) {
  std::vector<std::string> errors;
  for (const Finding& finding : findings) {
    if (finding.severity == Severity::kError && std::ranges::count(errors, finding.name) == 0) {
      errors.push_back(finding.name);
    }
  }
  if (errors.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError("the doctor found errors: " + absl::StrJoin(errors, ", "));
}

}  // namespace

absl::Status Run(const Settings& settings) {
  if (settings.timeout < absl::Milliseconds(1) || settings.timeout > absl::Hours(1)) {
    return absl::InvalidArgumentError(absl::StrCat("the timeout must be from 1ms to 1h, not ",
                                                   absl::FormatDuration(settings.timeout)));
  }
  const absl::StatusOr<std::vector<ServerProbe>> probes = ProbeServers(settings);
  if (!probes.ok()) return probes.status();

  const absl::Duration host_timeout = std::max(settings.timeout, kMinHostTimeout);
  const std::optional<Host> host = RunWithTimeout(host_timeout, &InspectHost);
  if (!host.has_value()) {
    const Findings stuck = {
        {.name = "stuck",
         .problem =
             "sysfs or libibverbs gave no answer within " + absl::FormatDuration(host_timeout),
         .cure = "look for a hung driver in the kernel's log, or allow a longer --timeout",
         .commands = {"dmesg"}}};
    Print(FindingsReport(stuck));
    return ToStatus(stuck);
  }
  Print(HostReport(*host));
  const std::vector<SelfCall> calls =
      CallSelf(*host, {.connect_timeout = host_timeout, .link = settings.channel.link});
  Print(SelfCallReport(calls));
  for (const ServerProbe& probe : *probes) Print(ServerReport(probe));

  Findings findings = CheckDevices(*host);
  const auto add = [&](const Findings& more) {
    findings.insert(findings.end(), more.begin(), more.end());
  };
  add(CheckMemory(*host));
  for (const SelfCall& call : calls) add(CheckSelfCall(*host, call));
  for (const ServerProbe& probe : *probes) add(CheckServer(*host, probe));
  Print(FindingsReport(findings));
  return ToStatus(findings);
}

}  // namespace darpc::doctor
