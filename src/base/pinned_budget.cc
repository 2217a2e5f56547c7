#include "src/base/pinned_budget.h"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "darpc/internal/mutex.h"
#include "darpc/memory_limit.h"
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
  rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  return std::min<size_t>(PinnedBudgetWithin(limit.rlim_cur), MemoryLimit() / 4);
}

// The reserve of a purpose is the budget divided by this number.
size_t DivisorOf(Purpose purpose) { return purpose == Purpose::kBulk ? 8 : 4; }

struct Accounts {
  struct Account {
    size_t used = 0;
    size_t extra = 0;
  };

  static Accounts& Get() { return PerProcess<Accounts>(); }

  Account& of(Purpose purpose) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    return all[static_cast<size_t>(purpose)];
  }

  bool HasRoom(Purpose purpose, Priority priority, size_t bytes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    if (priority == Priority::kExtra && of(purpose).extra + bytes > ExtraLimitFor(purpose))
      return false;
    size_t claimed = of(purpose).used + bytes;
    for (const Purpose other : {Purpose::kReceiving, Purpose::kSending, Purpose::kBulk}) {
      const size_t reserve = std::min(budget.load(), kLargestDivided) / DivisorOf(other);
      if (other != purpose) claimed += std::max(of(other).used, reserve);
    }
    return claimed <= budget;
  }

  std::atomic<size_t> budget = chosen_budget != kNoChoice ? chosen_budget.load() : DefaultBudget();
  Mutex mutex;
  std::array<Account, 3> all ABSL_GUARDED_BY(mutex) = {};
};

}  // namespace

absl::StatusOr<MemoryReservation> MemoryReservation::Create(Purpose purpose, Priority priority,
                                                            size_t bytes) {
  Accounts& accounts = Accounts::Get();
  const MutexLock lock(accounts.mutex);
  Accounts::Account& account = accounts.of(purpose);
  if (!accounts.HasRoom(purpose, priority, bytes)) {
    constexpr std::array kNames = {"receiving", "sending", "bulk data"};
    return absl::ResourceExhaustedError(
        Cat("the pinned-memory budget of ", accounts.budget.load() >> 10, " KiB has no more for ",
            kNames[static_cast<size_t>(purpose)], ", which holds ", account.used >> 10,
            " KiB; raise it with ulimit -l or darpc::SetPinnedMemoryBudget()"));
  }
  account.used += bytes;
  if (priority == Priority::kExtra) account.extra += bytes;
  return MemoryReservation(purpose, priority, bytes);
}

size_t PinnedBudget() { return Accounts::Get().budget; }

size_t ExtraLimitFor(Purpose purpose) {
  return PinnedBudget() / (purpose == Purpose::kReceiving ? 16 : 32);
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
  internal::chosen_budget = Accounts::Get().budget = bytes;
}

}  // namespace darpc
