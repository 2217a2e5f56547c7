// Ways for a test to wait for another thread. Their bounds only turn a hang into a failure.
#pragma once

#include <atomic>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "darpc/internal/mutex.h"
#include "darpc/poller.h"

namespace darpc::test {

// This is far longer than anything should take, even in an emulator or under a sanitizer.
inline constexpr absl::Duration kWaitLimit = absl::Seconds(60);

// A thread with passive channels polls for them while it waits.
inline thread_local const Poller* poller_of_this_thread = nullptr;

[[nodiscard]] inline bool Eventually(absl::FunctionRef<bool()> condition) {
  const absl::Time deadline = absl::Now() + kWaitLimit;
  while (!condition()) {
    if (absl::Now() > deadline) return false;
    if (poller_of_this_thread != nullptr && poller_of_this_thread->Poll()) continue;
    absl::SleepFor(absl::Microseconds(200));
  }
  return true;
}

// A flag that is raised once.
class Signal {
 public:
  void Raise() { raised_ = true; }
  bool raised() const { return raised_; }
  [[nodiscard]] bool Await() const {
    return Eventually([this] { return raised(); });
  }

 private:
  std::atomic<bool> raised_ = false;
};

// Collects what other threads report, in order.
template <typename T>
class Record {
 public:
  void Add(T item) {
    const internal::MutexLock lock(mutex_);
    items_.push_back(std::move(item));
  }

  std::vector<T> items() const {
    const internal::MutexLock lock(mutex_);
    return items_;
  }

  // Returns all the items once there are `count`, or once the wait times out.
  std::vector<T> Await(size_t count) const {
    static_cast<void>(Eventually([&] {
      const internal::MutexLock lock(mutex_);
      return items_.size() >= count;
    }));
    return items();
  }

 private:
  mutable internal::Mutex mutex_;
  std::vector<T> items_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace darpc::test
