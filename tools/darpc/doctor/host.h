#pragma once

#include "tools/darpc/doctor/facts.h"

namespace darpc::doctor {

// Gathers the facts of this host, as this process sees it. A stuck driver can block it.
Host InspectHost();

}  // namespace darpc::doctor
