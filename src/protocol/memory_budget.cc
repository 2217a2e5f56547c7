#include "src/protocol/memory_budget.h"

#include <vector>

#include "src/base/text.h"
#include "src/protocol/wire.h"

namespace darpc::internal {
namespace {

absl::Status BudgetSpent(const MemoryBudget& budget) {
  return absl::ResourceExhaustedError(Cat("the server holds ", budget.used(),
                                          " bytes of messages, and its limit is ", budget.limit(),
                                          " (memory_budget)"));
}

}  // namespace

void MemoryCharge::Resize(size_t bytes) {
  if (account_ == nullptr) return;
  account_->Change(static_cast<int64_t>(bytes - std::exchange(bytes_, bytes)));
}

size_t MemoryBudget::used() const {
  int64_t sum = 0;
  for (const CoreCounts& counts : cores_) sum += counts.used;
  return std::max<int64_t>(sum, 0);
}

uint64_t MemoryBudget::releases() const {
  uint64_t sum = 0;
  for (const CoreCounts& counts : cores_) sum += counts.releases.load(std::memory_order_relaxed);
  return sum;
}

// A waiter sets its flag and then reads the count, and this does the reverse, so no wake-up is
// lost.
void MemoryBudget::Change(size_t core, int64_t bytes) {
  CoreCounts& counts = cores_[core];
  const int64_t before = counts.used.fetch_add(bytes);
  if ((before > small_) != (before + bytes > small_)) large_counts_ += bytes > 0 ? 1 : -1;
  if (bytes <= -static_cast<int64_t>(kLargestUnaskedRequest)) ++counts.releases;
  if (bytes < 0 && has_waiters_) GrantWaiters();
}

// A waiter that has more than its share is passed over. Any other keeps its place even if smaller
// requests would fit, so that it does not starve.
void MemoryBudget::GrantWaiters() {
  std::vector<std::pair<Grant, MemoryCharge>> granted;
  MutexLock lock(mutex_);
  for (auto next = waiters_.begin(); next != waiters_.end();) {
    const auto waiter = next++;
    const MemoryAccount& account = *waiter->account;
    if (!account.holds_little() && !account.IsWithinShare(soft_limit())) continue;
    if (!account.Fits(waiter->bytes, soft_limit())) break;
    granted.emplace_back(std::move(waiter->grant), MemoryCharge(waiter->account, waiter->bytes));
    waiters_.erase(waiter);
  }
  has_waiters_ = !waiters_.empty();
  lock.Unlock();
  waits_granted_ += granted.size();
  for (auto& [grant, charge] : granted) grant(std::move(charge));
}

void MemoryAccount::Change(int64_t bytes) {
  const size_t before = held_.fetch_add(bytes, std::memory_order_relaxed);
  const auto granules = static_cast<int64_t>((before + bytes) / kGranule - before / kGranule);
  if (granules != 0) budget_->Change(core_, granules * static_cast<int64_t>(kGranule));
}

// A message that is larger than the budget passes while other connections hold next to nothing.
bool MemoryAccount::Fits(size_t bytes, size_t limit) const {
  if (budget_->HasAmpleRoom(bytes)) return true;
  const size_t used = budget_->used();
  return used + bytes <= limit || (bytes > limit / 4 && used <= held() + limit / 8);
}

absl::Status MemoryAccount::CheckRoom(size_t bytes) const {
  if (held() + bytes < kGranule || Fits(bytes, budget_->limit())) return absl::OkStatus();
  return BudgetSpent(*budget_);
}

absl::Status MemoryAccount::CheckShare(size_t bytes, size_t already) const {
  if (already < kGranule || budget_->HasAmpleRoom(already) ||
      already + budget_->used() <= budget_->limit()) {
    return CheckRoom(bytes);
  }
  return absl::ResourceExhaustedError(Cat(
      "the server holds ", already, " bytes of this connection's messages, which is its share of ",
      budget_->limit(), " (memory_budget)"));
}

MemoryCharge MemoryAccount::ChargeOrWait(size_t bytes, MemoryBudget::Grant grant) {
  MemoryBudget& budget = *budget_;
  if (budget.HasAmpleRoom(bytes) && !budget.has_waiters()) return {shared_from_this(), bytes};
  MutexLock lock(budget.mutex_);
  if (budget.waiters_.empty() && !ShouldWait() && Fits(bytes, budget.soft_limit())) {
    return {shared_from_this(), bytes};
  }
  budget.waiters_.push_back({shared_from_this(), bytes, std::move(grant)});
  budget.has_waiters_ = true;
  lock.Unlock();
  budget.GrantWaiters();
  return {};
}

void MemoryAccount::StopWaiting() {
  MutexLock lock(budget_->mutex_);
  budget_->waiters_.remove_if([this](const auto& waiter) { return waiter.account.get() == this; });
  lock.Unlock();
  budget_->GrantWaiters();
}

}  // namespace darpc::internal
