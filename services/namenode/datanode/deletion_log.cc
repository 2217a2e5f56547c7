#include "services/namenode/datanode/deletion_log.h"

#include "absl/strings/str_cat.h"
#include "services/namenode/common/messages.h"

namespace namenode {
namespace {

constexpr std::chrono::seconds kLogInterval(10);

const char* ReasonFor(FreeCause cause) {
  if (cause == FREE_CAUSE_DISCARDED) return " that an operator discarded";
  return cause == FREE_CAUSE_SURPLUS ? " of which other datanodes have enough good copies"
                                     : " that a writer never committed";
}

}  // namespace

void DeletionLog::Add(FreeCause cause, uint32_t stored_bytes) {
  if (cause == FREE_CAUSE_REMOVED) return;
  Amount& total = totals_[cause];
  total.set_blocks(total.blocks() + 1);
  total.set_bytes(total.bytes() + Footprint(stored_bytes));
}

void DeletionLog::FlushIfDue() {
  if (std::chrono::steady_clock::now() >= quiet_until_) Flush();
}

void DeletionLog::Flush() {
  if (totals_.empty()) return;
  for (const auto& [cause, total] : std::exchange(totals_, {})) {
    log_(darpc::LogLevel::kInfo, absl::StrCat("deleted ", ToText(total), ReasonFor(cause)));
  }
  quiet_until_ = std::chrono::steady_clock::now() + kLogInterval;
}

}  // namespace namenode
