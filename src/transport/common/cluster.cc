#include "src/transport/common/cluster.h"

#include "src/base/errors.h"

namespace darpc::internal {

int Cluster::PollAll(int budget) {
  constexpr int kMostPolls = 64;  // Peers that never pause must not keep the Loop here.
  int total = 0;
  for (int polls = 0, events = budget; polls < kMostPolls && events >= budget; ++polls) {
    total += events = Poll(budget);
  }
  return total;
}

absl::Status Cluster::AddUser() {
  if (!attached_) DARPC_RETURN_IF_ERROR(loop_->Attach(shared_from_this()));
  attached_ = true;
  ++users_;
  return absl::OkStatus();
}

void Cluster::RemoveUser() {
  if (--users_ > 0) return;
  // Detaching has to wait, since the Loop is in the middle of polling this Cluster.
  loop_->Post([self = shared_from_this()] {
    if (self->users_ == 0 && std::exchange(self->attached_, false)) self->loop_->Detach(*self);
  });
}

}  // namespace darpc::internal
