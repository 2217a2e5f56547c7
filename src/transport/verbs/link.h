#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "src/base/list.h"
#include "src/base/manager_thread.h"
#include "src/transport/common/link.h"
#include "src/transport/common/preamble.h"
#include "src/transport/verbs/connection.h"
#include "src/transport/verbs/one_sided_queue.h"
#include "src/transport/verbs/work_id.h"

namespace darpc::internal::verbs {

// A Link over a queue pair. Each slot has a work request that is built once. A Link starts with
// three receive slots and one send slot, takes more from the pool as its traffic grows, and gives
// those back when it is told to shrink.
class VerbsLink final : public Link {
 public:
  VerbsLink(Managed<Connection> connection, const Preamble& theirs, Side side);

  absl::Status Start(LinkObserver& observer) override;
  std::span<std::byte> Reserve() override;
  void Commit(size_t bytes) override;
  void Flush() override;
  int Replenish() override;
  void Grow() override;
  void Rebalance() override;
  std::optional<int> Shrink() override;
  OneSided* one_sided() override;
  void Probe() override;
  void Close(absl::Status why) override;

  // The Cluster calls these.
  void Complete(const ibv_wc& completion);
  void OnRemoved();

 private:
  struct ReceiveSlot {
    ibv_recv_wr request = {};
    ibv_sge range = {};
    std::byte* data = nullptr;
  };

  // A send slot is in `free_`, then `reserved_`, then the chain of `committed_`, then `sending_`
  // unless it was sent inline. It is in `unbacked_sends_` while it has no memory.
  struct SendSlot : ibv_send_wr, ListNode {
    SendSlot() : ibv_send_wr() {}

    ibv_sge range = {};
    std::byte* data = nullptr;
    uint32_t sequence = 0;
  };

  void AddReceiveSlot(const Slot& memory);
  void AddSendSlot(const Slot& memory);
  bool GrowSendSlots();
  void OnArrival(uint32_t number, size_t size);
  void ReturnSendSlotsBeyond(size_t kept);
  void UpdateGrown();
  void Finish();
  bool HasRoomToSend();
  void Free(SendSlot& slot) { slot.next = std::exchange(free_, &slot); }
  SendSlot& TakeFree() { return *std::exchange(free_, static_cast<SendSlot*>(free_->next)); }
  [[gnu::cold, gnu::noinline]] void FailPost(const char* what, int error);
  void OnSteadyTraffic();
  void ReturnReceiveSlot(uint32_t number);
  void QueueForPosting(ReceiveSlot& slot);
  void PostReceives();
  int held_receives() const {
    return static_cast<int>(receive_slots_.size() - unbacked_receives_.size());
  }
  void OnSent(uint32_t number);
  void OnFailed(WorkId::Op op, ibv_wc_status status);

  Managed<Connection> connection_;  // It is null once the Link has closed.
  ibv_qp* const qp_;
  const Side side_;
  const RemoteKey peer_probe_source_;
  const uint32_t send_depth_;
  const uint32_t signal_interval_;
  const size_t inline_size_;
  LinkObserver* observer_ = nullptr;
  LinkKey key_ = {};
  uint64_t send_id_ = 0;  // This is the wr_id of a send, without its number.
  absl::Status closing_;
  bool only_flushed_ = false;  // `closing_` reports a flush, whose cause may yet arrive.

  std::vector<std::unique_ptr<ReceiveSlot>> receive_slots_;
  ibv_recv_wr* unposted_ = nullptr;  // The requests are chained through `next`.
  int unposted_count_ = 0;
  int receive_batch_ = 0;
  int unreported_receives_ = 0;  // These are posted, and `Replenish` has yet to say so.
  uint32_t arrivals_ = 0;
  std::vector<uint32_t> unbacked_receives_;  // These receive slots have no memory.
  // This many extra slots go back to the pool when they are next used.
  size_t surplus_receives_ = 0;
  bool shrinking_ = false;

  std::deque<SendSlot> send_slots_;
  SendSlot* free_ = nullptr;  // It is a stack, which is chained through `next`.
  SendSlot* reserved_ = nullptr;
  ibv_send_wr* committed_ = nullptr;
  SendSlot* last_in_chain_ = nullptr;
  List<SendSlot> sending_;
  List<SendSlot> unbacked_sends_;
  // These number the last send that was committed, signalled, and known to be complete.
  uint32_t last_committed_ = 0;
  uint32_t last_signalled_ = 0;
  uint32_t last_completed_ = 0;
  int flushes_to_signal_ = 0;
  bool blocked_ = false;
  TimePoint probe_due_ = kNever;              // It is set while a probe is outstanding.
  std::shared_ptr<OneSidedQueue> one_sided_;  // It is made at first use.
};

}  // namespace darpc::internal::verbs
