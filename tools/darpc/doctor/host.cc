#include "tools/darpc/doctor/host.h"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <set>

#include "absl/strings/numbers.h"
#include "darpc/pinned_memory.h"
#include "tools/darpc/doctor/devices.h"
#include "tools/darpc/doctor/interfaces.h"
#include "tools/darpc/doctor/sysfs.h"

namespace darpc::doctor {
namespace {

int OpenError(const std::string& file) {
  const int descriptor = open(file.c_str(), O_RDWR | O_CLOEXEC);
  if (descriptor < 0) return errno;
  close(descriptor);
  return 0;
}

std::set<std::string> DevicesOfLibibverbs() {
  std::set<std::string> names;
  ibv_device** const list = ibv_get_device_list(nullptr);
  if (list == nullptr) return names;
  for (ibv_device** device = list; *device != nullptr; ++device) {
    names.insert(ibv_get_device_name(*device));
  }
  ibv_free_device_list(list);
  return names;
}

std::optional<DeviceFile> FindConnectionManager() {
  constexpr char kNumbers[] = "/sys/class/misc/rdma_cm/dev";
  // The kernel may load the module on first use, as it would for any program.
  if (ReadAttribute(kNumbers).empty()) {
    if (auto* const channel = rdma_create_event_channel()) rdma_destroy_event_channel(channel);
  }
  DeviceFile file = {"/dev/infiniband/rdma_cm", ReadAttribute(kNumbers)};
  if (file.numbers.empty()) return std::nullopt;
  file.open_error = OpenError(file.path);
  return file;
}

std::vector<NumaNode> ReadNumaNodes() {
  const std::filesystem::path directory = "/sys/devices/system/node";
  std::vector<NumaNode> nodes;
  for (const std::string& name : ListDirectory(directory)) {
    if (int number = 0; name.starts_with("node") && absl::SimpleAtoi(name.substr(4), &number)) {
      nodes.push_back({number, ReadAttribute(directory / name / "cpulist")});
    }
  }
  return nodes;
}

LockedMemory ReadLockedMemory() {
  rlimit limits = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_MEMLOCK, &limits);
  LockedMemory memory = {.budget = PinnedMemoryInUse().budget};
  if (limits.rlim_cur != RLIM_INFINITY) memory.limit = limits.rlim_cur;
  if (limits.rlim_max != RLIM_INFINITY) memory.hard_limit = limits.rlim_max;
  return memory;
}

HugePages ReadHugePages() {
  const std::filesystem::path pool = "/sys/kernel/mm/hugepages/hugepages-2048kB";
  HugePages pages = {.reserved = ReadNumber(pool / "nr_hugepages").value_or(0),
                     .free = ReadNumber(pool / "free_hugepages").value_or(0)};
  // "always [madvise] never"
  const std::string modes = ReadAttribute("/sys/kernel/mm/transparent_hugepage/enabled");
  if (const size_t start = modes.find('['); start != std::string::npos) {
    pages.transparent = modes.substr(start + 1, modes.find(']') - start - 1);
  }
  return pages;
}

}  // namespace

Host InspectHost() {
  // This comes before sysfs is read, because it may make the kernel load ib_uverbs.
  const std::set<std::string> listed = DevicesOfLibibverbs();

  Host host = {.interfaces = ListInterfaces(),
               .numa_nodes = ReadNumaNodes(),
               .locked_memory = ReadLockedMemory(),
               .huge_pages = ReadHugePages(),
               .soft_roce_loaded = access("/sys/module/rdma_rxe", F_OK) == 0,
               .root = geteuid() == 0};
  host.devices = ReadDevices("/sys", host.interfaces);
  for (Device& device : host.devices) {
    device.listed = listed.contains(device.name);
    if (device.file.has_value()) device.file->open_error = OpenError(device.file->path);
  }
  if (!host.devices.empty()) host.connection_manager = FindConnectionManager();
  return host;
}

}  // namespace darpc::doctor
