#include "services/namenode/client/read_error.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "darpc/darpc.h"
#include "services/namenode/client/errors.h"
#include "services/namenode/common/messages.h"

namespace namenode::internal {
namespace {

// Whether nobody listens on the datanode's port, or a different server does.
bool HasLeftItsAddress(const absl::Status& why) {
  return darpc::ConnectFailureOf(why) == darpc::ConnectFailure::kNobodyListening ||
         absl::IsFailedPrecondition(why) || absl::IsUnimplemented(why);
}

// These say more about the client than about the data.
bool KeepsItsCode(const absl::Status& why) {
  return absl::IsUnauthenticated(why) || absl::IsPermissionDenied(why) ||
         absl::IsResourceExhausted(why) || absl::IsCancelled(why);
}

}  // namespace

absl::Status ClassifyReadError(const Block& block, const Datanode& datanode,
                               const absl::Status& why,
                               const absl::StatusOr<FindBlockReply>& found) {
  if (found.ok() && found->state() != BLOCK_STATE_HELD) {
    return absl::NotFoundError("it was removed or replaced after it was opened");
  }
  const auto verdict = [&](absl::StatusCode code, const char* state, const std::string& more = "") {
    // A datanode's failure reads the same for every file, so that a program can print it once.
    const bool concerns_block = absl::IsDataLoss(why) || absl::IsNotFound(why);
    const std::string which =
        concerns_block ? absl::StrCat("its block at offset ", block.offset()) : "one of its blocks";
    return absl::Status(code, absl::StrCat(which, ", on ", DisplayName(datanode), ", ", state, ": ",
                                           CauseAtDatanode(why), more));
  };
  if (absl::IsDataLoss(why)) return verdict(absl::StatusCode::kDataLoss, "is damaged");
  if (KeepsItsCode(why)) return verdict(why.code(), "cannot be fetched");
  if (!found.ok()) {
    return verdict(absl::StatusCode::kUnavailable, "is out of reach",
                   "; and the NameNode cannot tell why: " + TextOf(found.status()));
  }
  if (absl::IsNotFound(why)) return verdict(absl::StatusCode::kDataLoss, "is missing");
  if (datanode.storage_class() == STORAGE_CLASS_MEMORY && !found->datanode().live() &&
      HasLeftItsAddress(why)) {
    return verdict(absl::StatusCode::kDataLoss, "is gone, since that memory datanode has ended");
  }
  return verdict(absl::StatusCode::kUnavailable, "is out of reach",
                 absl::IsFailedPrecondition(why)
                     ? "; the block is lost unless a datanode starts on its directory again"
                     : "");
}

}  // namespace namenode::internal
