#include "services/namenode/client/lease_table.h"

#include <algorithm>
#include <utility>

namespace namenode::internal {
namespace {

constexpr int kRenewalsPerTerm = 4;
constexpr std::chrono::milliseconds kMinInterval(10);

}  // namespace

LeaseTable::Handle LeaseTable::Add(const Lease& lease) {
  const MutexLock lock(mutex_);
  const NamespaceId namespace_id{lease.namespace_id()};
  if (std::exchange(namespace_id_, namespace_id) != namespace_id) serials_.clear();
  interval_ = std::max(kMinInterval, std::chrono::milliseconds(lease.term_ms() / kRenewalsPerTerm));
  const Handle handle = {Epoch{lease.epoch()}, ++last_serial_};
  serials_[handle.epoch] = handle.serial;
  return handle;
}

bool LeaseTable::Holds(Handle handle) const {
  const MutexLock lock(mutex_);
  const auto found = serials_.find(handle.epoch);
  return found != serials_.end() && found->second == handle.serial;
}

bool LeaseTable::Remove(Handle handle) {
  const MutexLock lock(mutex_);
  const auto found = serials_.find(handle.epoch);
  if (found == serials_.end() || found->second != handle.serial) return false;
  serials_.erase(found);
  return true;
}

void LeaseTable::RemoveEnded(const RenewLeasesReply& reply, uint64_t last_serial) {
  const MutexLock lock(mutex_);
  for (const uint64_t epoch : reply.ended()) {
    const auto found = serials_.find(Epoch{epoch});
    if (found != serials_.end() && found->second <= last_serial) serials_.erase(found);
  }
}

void LeaseTable::Clear() {
  const MutexLock lock(mutex_);
  serials_.clear();
}

std::optional<Instant> LeaseTable::PlanRenewal() {
  const MutexLock lock(mutex_);
  const Instant due = Instant::clock::now() + interval_;
  if (serials_.empty() || (planned_ && *planned_ <= due)) return std::nullopt;
  return planned_ = due;
}

void LeaseTable::CancelPlan() {
  const MutexLock lock(mutex_);
  planned_.reset();
}

std::optional<LeaseTable::Renewal> LeaseTable::TakeRenewal(Instant planned) {
  const MutexLock lock(mutex_);
  if (planned_ != planned) return std::nullopt;
  planned_.reset();
  if (serials_.empty()) return std::nullopt;
  Renewal renewal = {{}, last_serial_};
  for (const auto& [epoch, serial] : serials_) renewal.request.add_epochs(Raw(epoch));
  return renewal;
}

}  // namespace namenode::internal
