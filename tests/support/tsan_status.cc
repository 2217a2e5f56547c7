// Debian's Abseil is not instrumented, so ThreadSanitizer would see a Status or one of its payloads
// being freed, but not the reference count that makes that safe. This file replaces the functions
// that drop such a reference.

#include "absl/status/status.h"
#include "absl/strings/cord.h"

void absl::Status::UnrefNonInlined(uintptr_t rep) {
  status_internal::StatusRep* const shared = RepToPointer(rep);
  if (shared->ref.fetch_sub(1, std::memory_order_acq_rel) == 1) delete shared;
}

void absl::Cord::InlineRep::UnrefTree() {
  if (!is_tree()) return;
  cord_internal::CordzInfo::MaybeUntrackCord(cordz_info());
  cord_internal::CordRep::Unref(tree());
}

void absl::Cord::DestroyCordSlow() { contents_.UnrefTree(); }
