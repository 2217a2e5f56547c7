#include "src/transport/verbs/cluster.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <span>

#include "src/base/errors.h"
#include "src/base/manager_thread.h"
#include "src/transport/verbs/instance.h"
#include "src/transport/verbs/link.h"
#include "src/transport/verbs/pin.h"

namespace darpc::internal::verbs {

absl::StatusOr<std::shared_ptr<VerbsCluster>> VerbsCluster::Create(
    std::shared_ptr<Instance> instance, std::shared_ptr<LoopInterface> loop, int entries,
    int connections, int vector) {
  ReserveStandardStreams();
  CompChannelHandle channel(ibv_create_comp_channel(&instance->context()));
  if (channel == nullptr) {
    return SystemError(Cat("cannot create a completion channel on ", instance->name()), errno);
  }
  DARPC_RETURN_IF_ERROR(SetNonBlocking(channel->fd));

  // The device's maximum may be out of reach, and a queue counts as locked memory.
  const std::string failure =
      Cat("cannot create a CQ of ", entries, " entries on ", instance->name());
  for (connections = std::clamp(instance->limits().max_cqe / entries, 1, connections);;
       connections /= 2) {
    const size_t bytes = std::bit_ceil(static_cast<size_t>(connections) * entries + 1) * kEntrySize;
    auto pinned = ReservePinned(Purpose::kReceiving, Priority::kEssential, bytes);
    CqHandle cq(pinned.ok() ? ibv_create_cq(&instance->context(), connections * entries, nullptr,
                                            channel.get(), vector)
                            : nullptr);
    if (cq != nullptr) {
      return std::shared_ptr<VerbsCluster>(
          new VerbsCluster(std::move(instance), std::move(loop), vector, *std::move(pinned),
                           std::move(channel), std::move(cq)),
          DeleteOnManager());
    }
    if (connections == 1)
      return pinned.ok() ? PinningError(failure, errno) : Prefixed(failure, pinned.status());
  }
}

VerbsCluster::VerbsCluster(std::shared_ptr<Instance> instance, std::shared_ptr<LoopInterface> loop,
                           int vector, MemoryReservation pinned, CompChannelHandle channel,
                           CqHandle cq)
    : Cluster(std::move(loop)),
      instance_(std::move(instance)),
      vector_(vector),
      pinned_(std::move(pinned)),
      channel_(std::move(channel)),
      cq_(std::move(cq)) {}

bool VerbsCluster::HasRoom(int entries, int max_connections) const {
  return !retired_ && reserved_connections_ < max_connections &&
         reserved_entries_ + entries <= cq_->cqe;
}

[[gnu::always_inline]] inline int VerbsCluster::Reap(int budget) {
  const int count = ibv_poll_cq(cq_.get(), budget, completions_.get());
  if (count >= 0) [[likely]] {
    return count;
  }
  FailForPoll();
  return 0;
}

[[gnu::noinline]] void VerbsCluster::Deliver(int count) {
  for (const ibv_wc& completion : std::span(completions_.get(), count)) {
    const WorkId id(completion.wr_id);
    const Member& member = members_[id.link.index];
    if (member.generation == id.link.generation) member.link->Complete(completion);
  }
}

int VerbsCluster::Poll(int budget) {
  if (has_backlog_) [[unlikely]] {
    return PollWithBacklog(budget);
  }
  const int count = Reap(budget);
  if (count > 0) Deliver(count);
  return count;
}

[[gnu::noinline]] int VerbsCluster::PollWithBacklog(int budget) {
  size_t seen_empty = 0;  // This many drains were requested before the CQ was seen empty.
  int count = std::exchange(undelivered_, 0);
  if (count == 0) {
    count = Reap(budget);
    if (count < budget) seen_empty = drains_.size();
  }
  Deliver(count);
  reaped_ += count;
  count += FinishDrains(seen_empty);
  has_backlog_ = !drains_.empty();
  return count;
}

void VerbsCluster::FailForPoll() {
  FailAll(absl::UnavailableError(Cat("cannot poll a CQ on ", instance_->name())));
}

bool VerbsCluster::Arm() {
  if (has_backlog_) return false;

  // The event that ended the last sleep is fetched only now, off the path of the call that it
  // announced.
  ibv_cq* cq = nullptr;
  void* context = nullptr;
  if (armed_ && ibv_get_cq_event(channel_.get(), &cq, &context) == 0) {
    ibv_ack_cq_events(cq, 1);
    armed_ = false;
  }
  if (!armed_) {
    if (const int error = ibv_req_notify_cq(cq_.get(), 0); error != 0) {
      FailAll(SystemError(Cat("cannot arm a CQ on ", instance_->name()), error));
      return false;
    }
    armed_ = true;
  }
  // Arming covers only what arrives after it.
  undelivered_ = Reap(1);
  has_backlog_ |= undelivered_ > 0;
  return !has_backlog_;
}

void VerbsCluster::FailAll(const absl::Status& why) {
  Retire();
  for (const Member& member : members_) {
    if (member.link != nullptr) member.link->Close(why);
  }
}

absl::StatusOr<LinkKey> VerbsCluster::Add(VerbsLink& link) {
  DARPC_RETURN_IF_ERROR(AddUser());
  if (free_indices_.empty()) {
    free_indices_.push_back(members_.size());
    members_.emplace_back();
  }
  const uint16_t index = free_indices_.back();
  free_indices_.pop_back();
  members_[index].link = &link;
  return LinkKey{members_[index].generation, index};
}

void VerbsCluster::Remove(LinkKey key) {
  AfterDrain([this, index = key.index] {
    ++members_[index].generation;
    free_indices_.push_back(index);
    std::exchange(members_[index].link, nullptr)->OnRemoved();
  });
}

// The caller is a user of the Cluster, and stops being one when `task` has run.
void VerbsCluster::AfterDrain(Closure task) {
  drains_.push_back({reaped_ + kMaxPollBatch + cq_->cqe, std::move(task)});
  has_backlog_ = true;
}

int VerbsCluster::FinishDrains(size_t seen_empty) {
  size_t finished = 0;
  for (; finished < seen_empty || (!drains_.empty() && drains_.front().done_at <= reaped_);
       ++finished) {
    Closure task = std::move(drains_.front().then);
    drains_.pop_front();
    task();
    RemoveUser();
  }
  return static_cast<int>(finished);
}

void VerbsCluster::ReleaseEntries(int entries) {
  if (!AddUser().ok()) return Retire();
  AfterDrain([this, entries] {
    reserved_entries_ -= entries;
    --reserved_connections_;
  });
}

CqReservation::CqReservation(std::shared_ptr<VerbsCluster> cluster, int entries)
    : cluster_(std::move(cluster)), entries_(entries) {
  cluster_->reserved_entries_ += entries;
  ++cluster_->reserved_connections_;
}

CqReservation::~CqReservation() {
  if (cluster_ == nullptr) return;
  cluster_->loop()->Post([cluster = std::weak_ptr(cluster_), entries = entries_] {
    if (const auto alive = cluster.lock()) alive->ReleaseEntries(entries);
  });
}

}  // namespace darpc::internal::verbs
