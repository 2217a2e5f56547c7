#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "src/transport/common/cluster.h"
#include "src/transport/verbs/handles.h"
#include "src/transport/verbs/work_id.h"

namespace darpc::internal::verbs {

class Instance;
class VerbsLink;

// One completion queue, polled by one Loop for the Links that share it. It cannot overflow: a
// connection joins only by booking a CqReservation for every work request that it could have
// outstanding.
class VerbsCluster final : public Cluster {
 public:
  // Makes room for `connections` of `entries` each, or for as many as the device allows.
  static absl::StatusOr<std::shared_ptr<VerbsCluster>> Create(std::shared_ptr<Instance> instance,
                                                              std::shared_ptr<LoopInterface> loop,
                                                              int entries, int connections,
                                                              int vector);

  // From any thread.
  ibv_cq& cq() const { return *cq_; }
  bool HasRoom(int entries, int max_connections) const;
  void Retire() { retired_ = true; }  // It takes no more connections.

  int Poll(int budget) override;
  bool Arm() override;
  int fd() const override { return channel_->fd; }

  absl::StatusOr<LinkKey> Add(VerbsLink& link);

  // Delivers the link's completions that are already in the queue, then tells it that it is out.
  void Remove(LinkKey key);

 private:
  friend class CqReservation;

  struct Member {
    VerbsLink* link = nullptr;
    uint32_t generation = 0;
  };

  // Work that must wait until all that is in the queue now has been polled.
  struct Drain {
    uint64_t done_at;  // A busy queue may never be seen empty, but it holds only so much.
    Closure then;
  };

  VerbsCluster(std::shared_ptr<Instance> instance, std::shared_ptr<LoopInterface> loop,
               CompChannelHandle channel, CqHandle cq);

  int Reap(int budget);
  void FailAll(const absl::Status& why);
  void AfterDrain(Closure task);
  int FinishDrains(size_t seen_empty);
  void ReleaseEntries(int entries);

  const std::shared_ptr<Instance> instance_;
  const CompChannelHandle channel_;
  const CqHandle cq_;

  std::atomic<int> reserved_entries_ = 0;
  std::atomic<int> reserved_connections_ = 0;
  std::atomic<bool> retired_ = false;

  std::vector<Member> members_;
  std::vector<uint16_t> free_indices_;
  std::vector<ibv_wc> completions_{1};
  int undelivered_ = 0;  // Found by `Arm`, which may not deliver.
  uint64_t reaped_ = 0;
  bool armed_ = false;
  std::deque<Drain> drains_;
};

// A booking of entries in a Cluster's queue. Destroy it after the queue pair: the entries come free
// once the Loop has polled whatever that left behind. For the manager's thread.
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
