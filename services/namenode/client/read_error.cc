#include "services/namenode/client/read_error.h"

#include <algorithm>
#include <ranges>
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

// `now` is the datanode as the NameNode sees it, unless the NameNode has not answered.
absl::Status ClassifyFailure(const Block& block, const FailedCopy& failure,
                             const absl::StatusOr<Datanode>& now) {
  const Datanode& datanode = failure.datanode;
  const absl::Status& why = failure.why;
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
  if (!now.ok()) {
    return verdict(absl::StatusCode::kUnavailable, "is out of reach",
                   "; and the NameNode cannot tell why: " + TextOf(now.status()));
  }
  if (absl::IsNotFound(why)) return verdict(absl::StatusCode::kDataLoss, "is missing");
  if (datanode.storage_class() == STORAGE_CLASS_MEMORY && !now->live() && HasLeftItsAddress(why)) {
    return verdict(absl::StatusCode::kDataLoss, "is gone, since that memory datanode has ended");
  }
  return verdict(absl::StatusCode::kUnavailable, "is out of reach",
                 absl::IsFailedPrecondition(why)
                     ? "; the block is lost unless a datanode starts on its directory again"
                     : "");
}

}  // namespace

std::vector<Datanode> CopiesIn(const FindBlockReply& found) {
  if (!found.in_file()) return {found.datanode()};
  return {found.copies().begin(), found.copies().end()};
}

absl::Status ClassifyReadError(const Block& block, std::span<const FailedCopy> failures,
                               const absl::StatusOr<FindBlockReply>& found) {
  if (found.ok() && !IsInAFile(*found)) {
    return absl::NotFoundError("it was removed or replaced after it was opened");
  }
  const std::vector<Datanode> copies = found.ok() ? CopiesIn(*found) : std::vector<Datanode>();
  if (found.ok() && copies.empty()) {
    return absl::DataLossError(absl::StrCat("its block at offset ", block.offset(),
                                            " is gone, since its datanodes have been forgotten"));
  }
  absl::Status error = absl::UnavailableError("one of its blocks keeps moving");
  for (const FailedCopy& failure : std::views::reverse(failures)) {
    const auto now = std::ranges::find(copies, failure.datanode.id(), &Datanode::id);
    if (found.ok() && now == copies.end()) continue;
    error = found.ok() ? ClassifyFailure(block, failure, *now)
                       : ClassifyFailure(block, failure, found.status());
    if (!absl::IsDataLoss(error)) break;
  }
  return error;
}

}  // namespace namenode::internal
