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
#include "tools/darpc/doctor/host.h"
#include "tools/darpc/doctor/judge.h"
#include "tools/darpc/doctor/probe.h"
#include "tools/darpc/doctor/report.h"
#include "tools/darpc/doctor/watchdog.h"

namespace darpc::doctor {
namespace {

// A short timeout for the server must not make this host look broken.
constexpr absl::Duration kLeastPatience = absl::Seconds(5);

void Print(const std::string& section) {
  std::fputs(section.c_str(), stdout);
  std::fflush(stdout);
}

// Tries each address of a list by itself, so that one which works hides none that does not.
absl::StatusOr<std::vector<Visit>> VisitAll(const Settings& settings) {
  std::vector<Visit> visits;
  if (settings.address.empty()) return visits;
  for (const absl::string_view piece : absl::StrSplit(settings.address, ',')) {
    const std::string address(absl::StripAsciiWhitespace(piece));
    const Visit& visit = visits.emplace_back(
        VisitServer(address, settings.key, settings.timeout, settings.metadata));
    // A server may reject with any code, so only one without a cause is the user's mistake.
    const absl::Status& status = visit.connection.status();
    if (absl::IsInvalidArgument(status) && !ConnectFailureOf(status)) return status;
  }
  return visits;
}

absl::Status Verdict(const Findings& findings) {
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
  const absl::StatusOr<std::vector<Visit>> visits = VisitAll(settings);
  if (!visits.ok()) return visits.status();

  const absl::Duration patience = std::max(settings.timeout, kLeastPatience);
  const std::optional<Host> host = RunWithin(patience, &ExamineHost);
  if (!host.has_value()) {
    const Findings stuck = {
        {.name = "stuck",
         .problem = "sysfs or libibverbs gave no answer within " + absl::FormatDuration(patience),
         .cure = "look for a hung driver in the kernel's log, or allow a longer --timeout",
         .commands = {"dmesg"}}};
    Print(FindingsReport(stuck));
    return Verdict(stuck);
  }
  Print(HostReport(*host));
  const std::vector<SelfCall> calls = CallSelf(*host, patience);
  Print(SelfCallReport(calls));
  for (const Visit& visit : *visits) Print(VisitReport(visit));

  Findings findings = JudgeDevices(*host);
  const auto add = [&](const Findings& more) {
    findings.insert(findings.end(), more.begin(), more.end());
  };
  add(JudgeMemory(*host));
  for (const SelfCall& call : calls) add(JudgeSelfCall(*host, call));
  for (const Visit& visit : *visits) add(JudgeVisit(*host, visit));
  Print(FindingsReport(findings));
  return Verdict(findings);
}

}  // namespace darpc::doctor
