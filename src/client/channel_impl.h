#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "darpc/channel.h"
#include "src/base/address.h"
#include "src/base/list.h"
#include "src/client/call.h"
#include "src/client/subchannel.h"
#include "src/loop/loop.h"

namespace darpc::internal {

class PerCoreChannels;

// What the copies of a Channel share. It owns calls until they are sent, picks a Subchannel for
// each, and decides what becomes of those that a connection loses.
class ChannelImpl final : public TransferInitiator, private Tenant {
 public:
  // Starts to connect. When the last pointer is gone, the core closes and then deletes itself. With
  // `make_link` it gets each Link from that, and dials nothing.
  static std::shared_ptr<ChannelImpl> Open(const std::vector<Address>& addresses,
                                           ChannelOptions options, std::shared_ptr<Loop> loop,
                                           const Subchannel::LinkMaker& make_link = nullptr);
  ~ChannelImpl();

  // For any thread.

  Loop& loop() const { return *loop_; }
  const ChannelOptions& options() const { return options_; }
  PerCoreChannels* per_core() const { return per_core_.get(); }  // Null unless it is per core.
  size_t max_message_size() const { return max_message_size_; }

  ChannelState state() const {
    return loop_->inherited() ? ChannelState::kClosed : state_.load(std::memory_order_acquire);
  }
  std::optional<ConnectionInfo> connection() const;

  // Whether the channel has been ready or unavailable yet, and then OK or the cause.
  bool has_first_outcome() const { return has_first_outcome_.load(std::memory_order_acquire); }
  const absl::Status& first_outcome() const { return first_outcome_; }

  // Calls count as queued from before they reach the Loop, so that the inbox is bounded too.
  void CountQueued() { entered_queue_.fetch_add(1, std::memory_order_relaxed); }
  bool HasRoomInQueue() const {
    const int64_t left = left_queue_.load(std::memory_order_relaxed);
    return entered_queue_.load(std::memory_order_relaxed) - left < options_.max_queued_calls;
  }

  Future<> Start(TransferSpec order, absl::Duration timeout) override;

  // Hands the Loop a chain of counted calls that hold their requests.
  void Submit(Call& first);

  // For the Loop's holder.

  // Puts the call in flight if nothing is in its way, and returns where its request goes.
  [[gnu::always_inline]] std::byte* TrySendAtOnce(Call& call, size_t size) {
    if (direct_ == nullptr || !queue_.empty() || !direct_->IsSmall(size)) return nullptr;
    std::byte* const slot = direct_->TrySend(call, size);
    if (slot == nullptr) return nullptr;
    call.stage = Call::Stage::kSent;
    call.WatchLimits();
    return slot;
  }

  void Cancel(Call& call);
  void Expire(Call& call);
  void Close();

  // For its Subchannels.

  // Orders tries to connect and waiting calls in time.
  uint64_t NextEpoch() { return ++epoch_; }
  void SendQueued();
  void OnLost(Call& call, const absl::Status& why);
  void OnRouteChanged();
  void OnEndpointGone();

 private:
  ChannelImpl(const std::vector<Address>& addresses, ChannelOptions options,
              std::shared_ptr<Loop> loop, const Subchannel::LinkMaker& make_link);

  static void Orphan(ChannelImpl* core);
  void Evict() override { Close(); }
  void Forward(Call& call);
  [[gnu::noinline]] void Admit(Call& call);
  void Enqueue(Call& call);
  void Dequeue(Call& call);
  void CountUnqueued() {
    left_queue_.store(left_queue_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }
  void End(Call& call, const absl::Status& why);
  bool IsFull() const;
  bool TrySend(Call& call);
  void FailHopelessCalls();
  absl::Status Failures() const;
  void SetState(ChannelState state);
  bool closed() const { return state_.load(std::memory_order_relaxed) == ChannelState::kClosed; }

  const std::shared_ptr<Loop> loop_;
  std::shared_ptr<Loop> lease_;  // The same, but it counts as a use, which ends with the handles.
  const ChannelOptions options_;
  const size_t max_message_size_;
  std::unique_ptr<PerCoreChannels> per_core_;
  std::weak_ptr<ChannelImpl> handle_;
  std::vector<std::unique_ptr<Subchannel>> subchannels_;

  std::vector<ClientEndpoint*> usable_;  // Where a call may go now.
  ClientEndpoint* direct_ = nullptr;     // Where it may go without being kept.
  size_t next_usable_ = 0;
  List<Call> queue_;
  size_t queue_size_ = 0;
  uint64_t epoch_ = 0;
  bool orphaned_ = false;

  std::atomic<int64_t> entered_queue_ = 0;
  std::atomic<int64_t> left_queue_ = 0;  // Only the holder writes it.
  std::atomic<ChannelState> state_ = ChannelState::kConnecting;
  std::atomic<bool> has_first_outcome_ = false;
  absl::Status first_outcome_;
  mutable std::mutex connection_mutex_;
  std::optional<ConnectionInfo> connection_;
};

}  // namespace darpc::internal
