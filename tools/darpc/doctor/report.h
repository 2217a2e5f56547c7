// The text of the doctor's report, a section at a time. No fact can put a control character or a
// line of its own into it.
#pragma once

#include <string>
#include <vector>

#include "tools/darpc/doctor/checks.h"
#include "tools/darpc/doctor/facts.h"

namespace darpc::doctor {

std::string HostReport(const Host& host);
std::string SelfCallReport(const std::vector<SelfCall>& calls);
std::string ServerReport(const ServerProbe& probe);
std::string FindingsReport(const Findings& findings);

}  // namespace darpc::doctor
