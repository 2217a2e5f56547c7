#pragma once

#include <string>
#include <vector>

#include "tools/darpc/doctor/checks.h"

namespace darpc::doctor {

// The names of the findings of one severity, in order.
inline std::vector<std::string> Names(const Findings& findings, Severity severity) {
  std::vector<std::string> names;
  for (const Finding& finding : findings) {
    if (finding.severity == severity) names.push_back(finding.name);
  }
  return names;
}

}  // namespace darpc::doctor
