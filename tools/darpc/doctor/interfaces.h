#pragma once

#include <vector>

#include "tools/darpc/doctor/facts.h"

namespace darpc::doctor {

// Lists the interfaces of this process's network namespace, in the kernel's order.
std::vector<Interface> ListInterfaces();

}  // namespace darpc::doctor
