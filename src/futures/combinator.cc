#include "darpc/internal/combinator.h"

#include <algorithm>

namespace darpc::internal {

size_t CountValid(const std::vector<Handle>& handles) {
  return std::ranges::count_if(handles,
                               [](const Handle& handle) { return static_cast<bool>(handle); });
}

CompletionCounter::CompletionCounter(SharedOperation& outcome, std::vector<Handle> handles,
                                     size_t wanted)
    : outcome_(outcome), handles_(std::move(handles)), members_(handles_.size()), wanted_(wanted) {
  for (Member& member : members_) member.counter = this;
}

void CompletionCounter::Watch(bool polls) {
  if (wanted_ == 0) return OnEnoughDone();
  polls_.store(polls, std::memory_order_relaxed);
  const std::shared_ptr<SharedOperation> share = outcome_.shared_from_this();
  for (size_t i = 0; i < handles_.size() && !outcome_.done(); ++i) {
    if (handles_[i] && !members_[i].counted) handles_[i]->Watch({share, &members_[i]});
  }
}

void CompletionCounter::Member::OnDone() {
  if (counted.exchange(true) || ++counter->count_ != counter->wanted_) return;
  counter->last_ = this - counter->members_.data();
  counter->OnEnoughDone();
}

void CompletionCounter::Cancel() {
  for (const Handle& handle : handles_) {
    if (handle) handle->Cancel();
  }
}

std::vector<Handle> CompletionCounter::TakeHandles() {
  for (const Handle& handle : handles_) {
    if (handle) handle->Watch(nullptr);
  }
  return std::exchange(handles_, {});
}

}  // namespace darpc::internal
