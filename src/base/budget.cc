#include "src/base/budget.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "darpc/internal/mutex.h"
#include "darpc/pinned_memory.h"
#include "src/base/fork.h"
#include "src/base/text.h"

namespace darpc {
namespace internal {
namespace {

// Beyond this budget the reserves stop growing.
constexpr size_t kLargestDivided = size_t{512} << 20;

// The chosen budget is stored outside Accounts, because a forked child keeps it.
constexpr size_t kNoChoice = SIZE_MAX - 1;
constinit std::atomic<size_t> chosen_budget = kNoChoice;

size_t DefaultBudget() {
  const size_t memory = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  return std::min<rlim_t>(limit.rlim_cur / 4 * 3, memory / 4);
}

struct Accounts {
  struct Account {
    size_t divisor;  // The reserve is the budget divided by this number.
    size_t used = 0;
    size_t extra = 0;
  };

  static Accounts& Get() { return PerProcess<Accounts>(); }

  Account& of(Purpose purpose) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    return all[static_cast<size_t>(purpose)];
  }
  size_t Reserve(const Account& account) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    return std::min(budget, kLargestDivided) / account.divisor;
  }

  bool HasRoom(const Account& account, Priority priority, size_t bytes) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    if (priority == Priority::kExtra && account.extra + bytes > Reserve(account) / 2) return false;
    size_t claimed = account.used + bytes;
    for (const Account& other : all) {
      if (&other != &account) claimed += std::max(other.used, Reserve(other));
    }
    return claimed <= budget;
  }

  Mutex mutex;
  size_t budget ABSL_GUARDED_BY(mutex) = chosen_budget != kNoChoice ? chosen_budget.load()
                                                                    : DefaultBudget();
  std::array<Account, 3> all ABSL_GUARDED_BY(mutex) = {{{4}, {8}, {8}}};
};

}  // namespace

absl::StatusOr<MemoryReservation> MemoryReservation::Create(Purpose purpose, Priority priority,
                                                            size_t bytes) {
  Accounts& accounts = Accounts::Get();
  const MutexLock lock(accounts.mutex);
  Accounts::Account& account = accounts.of(purpose);
  if (!accounts.HasRoom(account, priority, bytes)) {
    constexpr std::array kNames = {"receiving", "sending", "bulk data"};
    return absl::ResourceExhaustedError(
        Cat("the pinned-memory budget of ", accounts.budget >> 10, " KiB has no more for ",
            kNames[static_cast<size_t>(purpose)], ", which holds ", account.used >> 10,
            " KiB; raise it with ulimit -l or darpc::SetPinnedMemoryBudget()"));
  }
  account.used += bytes;
  if (priority == Priority::kExtra) account.extra += bytes;
  return MemoryReservation(purpose, priority, bytes);
}

MemoryReservation::~MemoryReservation() {
  if (bytes_ == 0) return;
  Accounts& accounts = Accounts::Get();
  const MutexLock lock(accounts.mutex);
  accounts.of(purpose_).used -= bytes_;
  if (priority_ == Priority::kExtra) accounts.of(purpose_).extra -= bytes_;
}

}  // namespace internal

using internal::Accounts;
using internal::MutexLock;
using internal::Purpose;

PinnedMemory PinnedMemoryInUse() {
  Accounts& accounts = Accounts::Get();
  const MutexLock lock(accounts.mutex);
  return {accounts.budget, accounts.of(Purpose::kReceiving).used,
          accounts.of(Purpose::kSending).used, accounts.of(Purpose::kBulk).used};
}

void SetPinnedMemoryBudget(size_t bytes) {
  Accounts& accounts = Accounts::Get();
  const MutexLock lock(accounts.mutex);
  internal::chosen_budget = accounts.budget = bytes;
}

}  // namespace darpc
