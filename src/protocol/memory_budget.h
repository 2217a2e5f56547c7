// A server's budget for the messages that its connections hold.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "darpc/internal/mutex.h"
#include "src/base/limits.h"

namespace darpc::internal {

class MemoryAccount;

// Counts bytes against an account while it lives. Any thread may own it.
class MemoryCharge {
 public:
  MemoryCharge() = default;

  // A null account, which is what a client has, counts nothing.
  MemoryCharge(std::shared_ptr<MemoryAccount> account, size_t bytes)
      : account_(std::move(account)) {
    Resize(bytes);
  }
  MemoryCharge(MemoryCharge&& other) noexcept
      : account_(std::move(other.account_)), bytes_(std::exchange(other.bytes_, 0)) {}
  MemoryCharge& operator=(MemoryCharge&& other) noexcept {
    MemoryCharge taken(std::move(other));
    account_.swap(taken.account_);
    std::swap(bytes_, taken.bytes_);
    return *this;
  }
  ~MemoryCharge() {
    if (bytes_ > 0) Resize(0);
  }

  size_t bytes() const { return bytes_; }
  void Resize(size_t bytes);

 private:
  std::shared_ptr<MemoryAccount> account_;
  size_t bytes_ = 0;
};

// The bytes that all connections of a server hold. Any thread may call it.
//
// It has two thresholds. From three quarters of the limit on, senders wait for their turn. The last
// quarter is for what cannot wait: replies, bytes that were already on their way, and clients that
// do not know how to wait. At the limit, messages are refused.
//
// A connection may take more only while it holds less than is free. So one connection gets at most
// half, and each further connection at most half of the rest.
//
// Each core has its own count. While every count is small, no check needs their sum, so a core
// touches nothing that another core writes.
class MemoryBudget {
 public:
  // This runs on any thread, and must not call the budget.
  using Grant = absl::AnyInvocable<void(MemoryCharge)>;

  explicit MemoryBudget(size_t limit, size_t cores = 1)
      : limit_(limit), small_(static_cast<int64_t>(limit / 4 / cores)), cores_(cores) {}

  size_t limit() const { return limit_; }
  size_t used() const;
  bool has_waiters() const { return has_waiters_.load(); }
  bool is_short() const { return has_waiters() || used() > soft_limit(); }

  // Counts the large messages that have been freed.
  uint64_t releases() const;

  // Counts the waits that have ended in a grant.
  uint64_t waits_granted() const { return waits_granted_.load(std::memory_order_relaxed); }

 private:
  friend class MemoryAccount;

  struct Waiter {
    std::shared_ptr<MemoryAccount> account;
    size_t bytes;
    Grant grant;
  };

  struct alignas(kCacheLine) CoreCounts {
    std::atomic<int64_t> used = 0;  // Changes by several threads may briefly make it negative.
    std::atomic<uint64_t> releases = 0;
  };

  size_t soft_limit() const { return limit_ - limit_ / 4; }

  // Says whether `bytes` more would leave the sum at no more than half of the limit.
  bool HasAmpleRoom(size_t bytes) const {
    return large_counts_ == 0 && std::cmp_less_equal(bytes, small_);
  }

  void Change(size_t core, int64_t bytes);
  void GrantWaiters();

  const size_t limit_;
  const int64_t small_;
  std::vector<CoreCounts> cores_;
  std::atomic<int> large_counts_ = 0;
  std::atomic<bool> has_waiters_ = false;
  std::atomic<uint64_t> waits_granted_ = 0;

  Mutex mutex_;
  std::list<Waiter> waiters_ ABSL_GUARDED_BY(mutex_);  // The oldest comes first.
};

// One connection's part of a MemoryBudget. Any thread may call it.
class MemoryAccount : public std::enable_shared_from_this<MemoryAccount> {
 public:
  // The budget counts an account in whole multiples of this, rounded down. A connection that holds
  // little therefore is never held back or refused.
  static constexpr size_t kGranule = size_t{32} << 10;

  explicit MemoryAccount(std::shared_ptr<MemoryBudget> budget, size_t core = 0)
      : budget_(std::move(budget)), core_(core % budget_->cores_.size()) {}

  const MemoryBudget& budget() const { return *budget_; }
  size_t held() const { return held_.load(std::memory_order_relaxed); }
  bool holds_little() const { return held() < kGranule; }

  // Says whether the connection should stop sending for now.
  bool ShouldWait() const { return !holds_little() && !IsWithinShare(budget_->soft_limit()); }

  // Returns an error if the server has no room for `bytes` more.
  absl::Status CheckRoom(size_t bytes) const;

  // These do the same, and also refuse a connection that has more than its share. The second counts
  // only `already` bytes as the connection's own.
  absl::Status CheckShare(size_t bytes) const { return CheckShare(bytes, held()); }
  absl::Status CheckShare(size_t bytes, size_t already) const;

  // Charges `bytes` if the connection need not wait for them. Otherwise it returns an empty charge,
  // and `grant` gets the charge later. An account may have one such wait at a time.
  MemoryCharge ChargeOrWait(size_t bytes, MemoryBudget::Grant grant);

  // The grant may still run, if it is already under way.
  void StopWaiting();

 private:
  friend class MemoryBudget;
  friend class MemoryCharge;

  bool IsWithinShare(size_t limit) const {
    return budget_->HasAmpleRoom(held()) || held() + budget_->used() <= limit;
  }
  bool Fits(size_t bytes, size_t limit) const;
  void Change(int64_t bytes);

  const std::shared_ptr<MemoryBudget> budget_;
  const size_t core_;
  std::atomic<size_t> held_ = 0;
};

}  // namespace darpc::internal
