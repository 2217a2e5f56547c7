#include "src/transport/verbs/registry.h"

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>

#include "src/base/text.h"
#include "src/transport/verbs/instance.h"

namespace darpc::internal::verbs {
namespace {

constexpr auto kPauseAfterRefusal = std::chrono::seconds(1);

// This is best effort, and must precede registration, since pinned pages cannot move.
void MoveToNodeOf(const ibv_device& device, std::span<std::byte> pages) {
  int node = -1;
  if (!(std::ifstream(Cat(device.ibdev_path, "/device/numa_node")) >> node)) return;
  if (node < 0 || node >= 64) return;
  const uint64_t nodes = uint64_t{1} << node;
  syscall(SYS_mbind, pages.data(), pages.size(), MPOL_PREFERRED, &nodes, 64 + 1, MPOL_MF_MOVE);
}

}  // namespace

std::optional<ibv_mr*> Registry::Find(const Segment& segment) const {
  const MutexLock lock(mutex_);
  const auto found = entries_.find(&segment);
  if (found == entries_.end()) return std::nullopt;
  const Entry& entry = found->second;
  if (entry.pin != nullptr) return entry.pin->region.get();
  return SystemClock().Now() < entry.next_try ? std::optional<ibv_mr*>(nullptr) : std::nullopt;
}

bool Registry::Contains(const Segment& segment) const {
  const MutexLock lock(mutex_);
  return entries_.contains(&segment);
}

void Registry::Add(Segment& segment) {
  if (Find(segment).has_value()) return;
  if (!Contains(segment)) {
    Instance& instance = domain_.instance();
    const std::shared_ptr<Device> self(instance.shared_from_this(), static_cast<Device*>(this));
    const bool first = segment.AddDevice(self);
    if (segment.origin() == Segment::Origin::kPool) {
      if (first) MoveToNodeOf(*instance.context().device, segment.bytes());
      if (ibv_is_fork_initialized() != IBV_FORK_UNNEEDED) KeepFromChildren(segment.bytes());
    } else if (++of_application_ == 1 && !abandoned_) {
      keep_alive_ = instance.shared_from_this();
    }
  }
  absl::StatusOr<Pin> pin =
      Pin::CreateForBulk(domain_.pd(), segment.bytes(), domain_.BulkAccess(segment.writable()));
  const MutexLock lock(mutex_);
  entries_[&segment] = {pin.ok() ? std::make_unique<Pin>(*std::move(pin)) : nullptr,
                        SystemClock().Now() + kPauseAfterRefusal};
}

void Registry::Forget(const Segment& segment) {
  if (segment.origin() == Segment::Origin::kApplication && --of_application_ == 0) {
    keep_alive_.reset();  // The Segment keeps the Instance alive during this call.
  }
  MutexLock lock(mutex_);
  const auto entry = entries_.extract(&segment);
  lock.Unlock();
}

void Registry::Abandon() {
  abandoned_ = true;
  ManagerThread::Get().Post([last = std::move(keep_alive_)] {});  // The caller is the Instance.
}

}  // namespace darpc::internal::verbs
