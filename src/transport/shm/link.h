#pragma once

#include <memory>

#include "src/base/fd.h"
#include "src/base/list.h"
#include "src/base/manager_thread.h"
#include "src/base/mapping.h"
#include "src/transport/common/hang_up_watch.h"
#include "src/transport/common/transport_factory.h"
#include "src/transport/shm/cluster.h"
#include "src/transport/shm/memfd.h"
#include "src/transport/shm/ring.h"
#include "src/transport/shm/tsan_annotations.h"

namespace darpc::internal::shm {

// A Link over a pair of rings in shared memory.
class ShmLink final : public Link, public ListNode {
 public:
  // The manager thread calls this. It takes `socket` only on success.
  static absl::StatusOr<std::unique_ptr<ShmLink>> Create(
      LinkInfo info, Side side, Fd& socket, const Fd& memfd, const Layout& layout,
      const std::shared_ptr<LoopInterface>& loop);

  const Fd& socket() const { return resources_->socket; }

  absl::Status Start(LinkObserver& observer) override;
  std::span<std::byte> Reserve() override;
  std::span<std::byte> ReserveForBulk(int credits) override;
  void Commit(size_t bytes) override;
  void Flush() override;
  int Replenish() override { return std::exchange(unannounced_, 0); }
  void Close(absl::Status why) override;

  // The rest is for the Cluster.

  struct {
    size_t index = 0;
    int rounds_left = 0;  // It is zero while the Link is idle.
    bool armed = true;
    bool had_traffic = false;  // A slot has arrived since the Loop last slept.
  } polling;

  bool closing() const { return !closing_.ok(); }
  bool HasArrival() const { return reader_.HasSlot(); }
  void ArmDoorbell() const { reader_.ArmDoorbell(); }
  void DisarmDoorbell() const { reader_.DisarmDoorbell(); }
  void HandleDoorbell();

  // Hands up to `budget` slots to the observer, and returns how many.
  int Deliver(int budget);
  int DeliverRest();
  void OnRemoved();

 private:
  struct Resources {
    Resources(Mapping rings, std::shared_ptr<LoopInterface> loop)
        : memory(std::move(rings)), hang_up(std::move(loop)) {}

    const Mapping memory;
    Fd socket;
    HangUpWatch hang_up;
  };

  ShmLink(LinkInfo info, Side side, const Fd& memfd, const Layout& layout,
          std::shared_ptr<ShmCluster> cluster, Managed<Resources> resources);

  void CommitLong(size_t bytes);
  size_t DeliverNext(size_t length);

  // Returns false if the slot does not fit in the ring.
  bool DeliverInPlace(size_t length);

  const std::shared_ptr<ShmCluster> cluster_;
  std::byte* const scratch_ = cluster_->scratch();
  Managed<Resources> resources_;  // It is null once the Link has closed.
  const Side side_;
  const TsanAnnotations tsan_;
  RingReader reader_;
  RingWriter writer_;
  const int receive_slots_;
  int unannounced_;  // This many free receive slots are not yet credits.
  std::unique_ptr<std::byte[]> staging_;
  bool staged_ = false;  // The reserved slot is `staging_`.

  LinkObserver* observer_ = nullptr;
  absl::Status closing_;
};

}  // namespace darpc::internal::shm
