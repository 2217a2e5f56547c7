#pragma once

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "darpc/darpc.h"

namespace namenode {

// While it lives, SIGINT, SIGTERM and SIGHUP only make `Interrupted` true, so that a command can
// clean up. Its destructor then ends the process by that signal, as a second one does at once. A
// signal that was ignored stays so. One at a time.
class DeferredInterruption {
 public:
  DeferredInterruption();
  DeferredInterruption(const DeferredInterruption&) = delete;
  DeferredInterruption& operator=(const DeferredInterruption&) = delete;
  ~DeferredInterruption();
};

bool Interrupted();

// The future's outcome, or CANCELLED soon after an interruption.
template <typename T>
typename darpc::Future<T>::Result GetUnlessInterrupted(darpc::Future<T> future) {
  while (!Interrupted()) {
    if (future.WaitFor(absl::Milliseconds(50))) return future.Get();
  }
  return absl::CancelledError("interrupted");
}

}  // namespace namenode
