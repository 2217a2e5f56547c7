// Debian's Abseil is not instrumented, so ThreadSanitizer would see a Status being freed, but not
// the reference count that makes that safe. This file replaces the one function concerned.

#include "absl/status/status.h"

void absl::Status::UnrefNonInlined(uintptr_t rep) {
  status_internal::StatusRep* const shared = RepToPointer(rep);
  if (shared->ref.fetch_sub(1, std::memory_order_acq_rel) == 1) delete shared;
}
