#pragma once

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "darpc/darpc.h"

namespace namenode {

// While it lives, SIGINT, SIGTERM and SIGHUP only make `Interrupted` true, so that a command can
// clean up. Its destructor then ends the process with that signal; a second signal does so at once.
// An ignored signal stays ignored. Only one may exist at a time.
class DeferredInterruption {
 public:
  DeferredInterruption();
  DeferredInterruption(const DeferredInterruption&) = delete;
  DeferredInterruption& operator=(const DeferredInterruption&) = delete;
  ~DeferredInterruption();
};

bool Interrupted();

// Returns the future's result, or CANCELLED soon after an interruption.
template <typename T>
typename darpc::Future<T>::Result GetUnlessInterrupted(darpc::Future<T> future) {
  while (!Interrupted()) {
    if (future.WaitFor(absl::Milliseconds(50))) return future.Get();
  }
  return absl::CancelledError("interrupted");
}

}  // namespace namenode
