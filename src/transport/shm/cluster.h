#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "src/base/fd.h"
#include "src/base/limits.h"
#include "src/base/list.h"
#include "src/transport/common/socket_cluster.h"

namespace darpc::internal::shm {

class ShmLink;

// Polls the shm Links of one Loop. Links with recent traffic are active, and are polled in every
// round. Traffic on idle Links is found by their doorbells if the Loop has slept or is behind, and
// otherwise by a sweep of a few Links in each round, so that a busy Loop makes no system call.
class ShmCluster final : public Cluster {
 public:
  ShmCluster(std::shared_ptr<LoopInterface> loop, Fd doorbells)
      : Cluster(std::move(loop)), doorbells_(std::move(doorbells)) {}

  int Poll(int budget) override;
  int PollAll(int budget) override;
  void ExpectIdleLinksToWake() override;
  bool Arm() override;
  int fd() const override { return doorbells_.get(); }

  absl::Status Add(ShmLink& link);
  void MarkActive(ShmLink& link) {
    if (&link != sole_) Activate(link);
  }
  void RemoveLater(ShmLink& link);

  // A slot is copied here, out of the peer's reach, before it is parsed.
  std::byte* scratch() { return scratch_.data(); }

 private:
  int PollEach(int budget);
  void Activate(ShmLink& link);
  void HandleDoorbells();
  int MarkIdle(size_t active_index);
  void Sweep(int count);
  void Remove(ShmLink& link);

  const Fd doorbells_;  // This is an epoll set of the Links' sockets.
  std::vector<ShmLink*> links_;
  std::vector<ShmLink*> active_;
  ShmLink* sole_ = nullptr;  // It is set while there is just one Link, which is active and open.
  List<ShmLink> disarmed_;   // The peers of these Links do not ring the doorbell.
  List<ShmLink> armed_while_busy_;  // These had traffic shortly before the Loop slept.
  size_t next_active_ = 0;          // A poll that has used up its budget goes on from here.
  size_t sweep_position_ = 0;
  int next_sweep_ = 1;
  bool armed_ = false;
  alignas(kCacheLine) std::array<std::byte, kMaxSlotSize> scratch_;
};

}  // namespace darpc::internal::shm
