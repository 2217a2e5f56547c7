// The RDMA devices as the kernel shows them, which it does even to a process that cannot use them.
#pragma once

#include <filesystem>
#include <vector>

#include "tools/darpc/doctor/facts.h"

namespace darpc::doctor {

// Reads the devices from the tree at `sysfs`, and gives each port those of `interfaces` that lead
// to it. Leaves `Device::listed` and `DeviceFile::open_error` to the caller.
std::vector<Device> ReadDevices(const std::filesystem::path& sysfs,
                                const std::vector<Interface>& interfaces);

}  // namespace darpc::doctor
