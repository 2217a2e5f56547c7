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
  std::string name = {};  // The manual lists the finding under this name.
  std::string problem = {};
  std::string cure = {};
  std::vector<std::string> commands =
      {};  // These apply the cure. The user fills in words in capitals.
};

using Findings = std::vector<Finding>;

// Finds what keeps rdma from working. The findings are errors only if there are devices and none is
// usable.
Findings CheckDevices(const Host& host);

// Checks the locked-memory limit and huge pages.
Findings CheckMemory(const Host& host);

Findings CheckSelfCall(const Host& host, const SelfCall& call);
Findings CheckServer(const Host& host, const ServerProbe& probe);

}  // namespace darpc::doctor
