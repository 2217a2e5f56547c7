#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "src/base/pinned_budget.h"
#include "src/transport/common/cluster.h"
#include "src/transport/verbs/handles.h"
#include "src/transport/verbs/work_id.h"

namespace darpc::internal::verbs {

class Instance;
class VerbsLink;

// One completion queue, polled by one Loop for the Links that share it. It cannot overflow, since a
// connection joins only with a CqReservation for every work request that it could have outstanding.
class VerbsCluster final : public Cluster {
 public:
  // A device pins this many bytes for each entry, and may round their number up to a power of two.
  static constexpr size_t kEntrySize = 64;

  // Makes room for `connections` of `entries` each, or for as many as the device and the budget
  // allow.
  static absl::StatusOr<std::shared_ptr<VerbsCluster>> Create(std::shared_ptr<Instance> instance,
                                                              std::shared_ptr<LoopInterface> loop,
                                                              int entries, int connections,
                                                              int vector);

  // Any thread may call these four. A retired Cluster takes no more connections.
  ibv_cq& cq() const { return *cq_; }
  int vector() const { return vector_; }
  bool HasRoom(int entries, int max_connections) const;
  void Retire() { retired_ = true; }

  int Poll(int budget) override;
  bool Arm() override;
  int fd() const override { return channel_->fd; }

  absl::StatusOr<LinkKey> Add(VerbsLink& link);

  // Delivers the Link's completions that are already in the CQ, then calls its `OnRemoved`.
  void Remove(LinkKey key);

 private:
  friend class CqReservation;

  struct Member {
    VerbsLink* link = nullptr;
    uint32_t generation = 0;
  };

  // A task that waits until every completion that is now in the CQ has been polled.
  struct Drain {
    // A busy CQ may never be seen empty, but is drained when `reaped_` gets here.
    uint64_t done_at;
    Closure then;
  };

  VerbsCluster(std::shared_ptr<Instance> instance, std::shared_ptr<LoopInterface> loop, int vector,
               MemoryReservation pinned, CompChannelHandle channel, CqHandle cq);

  int Reap(int budget);
  void Deliver(int count);
  int PollWithBacklog(int budget);
  [[gnu::cold, gnu::noinline]] void FailForPoll();
  void FailAll(const absl::Status& why);
  void AfterDrain(Closure task);
  int FinishDrains(size_t seen_empty);
  void ReleaseEntries(int entries);

  const std::shared_ptr<Instance> instance_;
  const int vector_;
  const MemoryReservation pinned_;
  const CompChannelHandle channel_;
  const CqHandle cq_;

  std::atomic<int> reserved_entries_ = 0;
  std::atomic<int> reserved_connections_ = 0;
  std::atomic<bool> retired_ = false;

  std::vector<Member> members_;
  std::vector<uint16_t> free_indices_;
  // Only the pages that a poll fills become resident.
  const std::unique_ptr<ibv_wc[]> completions_ =
      std::make_unique_for_overwrite<ibv_wc[]>(kMaxPollBatch);
  bool has_backlog_ = false;  // There are undelivered completions, or drains.
  int undelivered_ = 0;       // `Arm` found this many completions, but may not deliver them.
  uint64_t reaped_ = 0;       // It counts only while there are drains.
  bool armed_ = false;
  std::deque<Drain> drains_;
};

// Reserves entries in a Cluster's CQ. The manager thread destroys it after the queue pair, and the
// entries become free once the Loop has polled the completions that the queue pair left behind.
class CqReservation {
 public:
  CqReservation(std::shared_ptr<VerbsCluster> cluster, int entries);
  CqReservation(CqReservation&&) = default;
  CqReservation& operator=(CqReservation&&) = delete;
  ~CqReservation();

  VerbsCluster& cluster() const { return *cluster_; }

 private:
  std::shared_ptr<VerbsCluster> cluster_;
  int entries_;
};

}  // namespace darpc::internal::verbs
