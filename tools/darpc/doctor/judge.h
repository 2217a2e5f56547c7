// Turns facts into findings. Nothing here touches the system.
#pragma once

#include <string>
#include <vector>

#include "tools/darpc/doctor/facts.h"

namespace darpc::doctor {

enum class Severity {
  kNote,     // Worth knowing; nothing is lost.
  kWarning,  // darpc works, but on a slower transport or with fewer devices than it might.
  kError,    // darpc does not work as asked.
};

struct Finding {
  Severity severity = Severity::kError;
  std::string name = {};  // Under which docs/setup.md lists it.
  std::string problem = {};
  std::string cure = {};
  std::vector<std::string> commands =
      {};  // They carry out the cure. Capitals are for the user to fill in.
};

using Findings = std::vector<Finding>;

// What keeps rdma from working. These are errors only if there are devices and none is usable.
Findings JudgeDevices(const Host& host);

// The locked-memory limit and huge pages.
Findings JudgeMemory(const Host& host);

Findings JudgeSelfCall(const Host& host, const SelfCall& call);
Findings JudgeVisit(const Host& host, const Visit& visit);

}  // namespace darpc::doctor
