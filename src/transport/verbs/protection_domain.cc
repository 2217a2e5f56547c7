#include "src/transport/verbs/protection_domain.h"

#include <cerrno>
#include <utility>

#include "src/base/errors.h"
#include "src/transport/verbs/instance.h"
#include "src/transport/verbs/pin.h"

namespace darpc::internal::verbs {

absl::Status ProtectionDomain::Open() {
  pd_.reset(ibv_alloc_pd(&instance_.context()));
  if (pd_ == nullptr) return SystemError(Cat("cannot allocate a PD on ", instance_.name()), errno);

  absl::StatusOr<Mapping> page = Mapping::Anonymous(2);
  DARPC_RETURN_IF_ERROR(page.status());
  std::byte* bytes = probe_page_.emplace(*std::move(page)).data();
  absl::StatusOr<MrHandle> probe_source = Register(*pd_, {bytes, 1}, IBV_ACCESS_REMOTE_READ);
  DARPC_RETURN_IF_ERROR(probe_source.status());
  probe_source_ = *std::move(probe_source);
  absl::StatusOr<MrHandle> target = Register(*pd_, {bytes + 1, 1}, read_target_access());
  DARPC_RETURN_IF_ERROR(target.status());
  probe_target_ = *std::move(target);
  has_windows_ = trust_ == Trust::kNone && ProbeWindows();
  return absl::OkStatus();
}

// The flags do not say whether a device has windows of type 2. bnxt_re sets a flag for them and
// cannot allocate one, and irdma has them and sets only the flag for type 1.
bool ProtectionDomain::ProbeWindows() const {
  constexpr unsigned kAnyWindows =
      IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
  if ((instance_.limits().device_cap_flags & kAnyWindows) == 0) return false;
  const MwHandle window(ibv_alloc_mw(pd_.get(), IBV_MW_TYPE_2));
  return window != nullptr || errno == ENOMEM;
}

// On iWARP the answer to a READ arrives as a remote write. Memory that a READ can land in is
// therefore open to every peer of the PD that guesses its key.
int ProtectionDomain::read_target_access() const {
  return IBV_ACCESS_LOCAL_WRITE | (instance_.is_iwarp() ? IBV_ACCESS_REMOTE_WRITE : 0);
}

bool ProtectionDomain::allows_one_sided() const {
  return trust_ == Trust::kPeers || !instance_.is_iwarp();
}

OneSided::Keys ProtectionDomain::keys() const {
  if (trust_ == Trust::kPeers) return OneSided::Keys::kLongLived;
  return has_windows_ ? OneSided::Keys::kRevocable : OneSided::Keys::kNone;
}

int ProtectionDomain::BulkAccess(bool writable) const {
  if (trust_ == Trust::kPeers) {
    return IBV_ACCESS_REMOTE_READ |
           (writable ? IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE : 0);
  }
  return (writable ? IBV_ACCESS_LOCAL_WRITE : 0) | (has_windows_ ? IBV_ACCESS_MW_BIND : 0);
}

RemoteKey ProtectionDomain::probe_source() const {
  return {reinterpret_cast<uintptr_t>(probe_source_->addr), probe_source_->rkey};
}

ibv_sge ProtectionDomain::probe_target() const {
  return {reinterpret_cast<uintptr_t>(probe_target_->addr), 1, probe_target_->lkey};
}

std::shared_ptr<SlotPool> ProtectionDomain::PoolFor(const SlotPool::Kind& kind) {
  const auto fits = [&](const SlotPool& pool) { return pool.kind() == kind; };
  if (auto pool = pools_.Find(fits)) return pool;
  std::shared_ptr<ProtectionDomain> self(instance_.shared_from_this(), this);
  return pools_.Add(std::make_shared<SlotPool>(std::move(self), kind));
}

}  // namespace darpc::internal::verbs
