#include "src/base/fork.h"

#include <pthread.h>
#include <unistd.h>

#include "absl/container/flat_hash_set.h"
#include "absl/time/clock.h"

namespace darpc::internal {
namespace {

constexpr absl::Duration kLongestDelay = absl::Milliseconds(50);
constexpr absl::Duration kDelayStep = absl::Microseconds(250);

constinit std::atomic<int> delays = 0;

// The set is made at first use and never destroyed, since descriptors are also closed after main.
constinit absl::flat_hash_set<int>* closed_in_child ABSL_GUARDED_BY(fork_mutex) = nullptr;

void BeforeFork() ABSL_EXCLUSIVE_LOCK_FUNCTION(fork_mutex) {
  fork_mutex.lock();
  for (absl::Duration waited; delays > 0 && waited < kLongestDelay; waited += kDelayStep)
    absl::SleepFor(kDelayStep);
}

}  // namespace

constinit Mutex fork_mutex;

absl::Status InheritedError() {
  return absl::FailedPreconditionError(
      "this object was inherited through fork(), and works only in the parent; make a new one");
}

const int ForkLock::registration_ = pthread_atfork(
    BeforeFork, []() ABSL_UNLOCK_FUNCTION(fork_mutex) { fork_mutex.unlock(); }, AfterForkInChild);

ForkLock::ForkLock() { fork_mutex.lock(); }
ForkLock::~ForkLock() { fork_mutex.unlock(); }

void ForkLock::AddDescriptor(int fd) const {
  if (closed_in_child == nullptr) closed_in_child = new absl::flat_hash_set<int>;
  closed_in_child->insert(fd);
}

void ForkLock::RemoveDescriptor(int fd) const { closed_in_child->erase(fd); }

void ForkLock::AfterForkInChild() {
  ++ForkGeneration::current_;
  delays = 0;
  if (closed_in_child != nullptr) {
    for (const int fd : *closed_in_child) close(fd);
    closed_in_child->clear();
  }
  fork_mutex.unlock();
}

ForkDelay::ForkDelay() {
  const ForkLock lock;
  ++delays;
}

ForkDelay::~ForkDelay() { --delays; }

}  // namespace darpc::internal
