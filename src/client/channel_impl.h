#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "darpc/channel.h"
#include "src/base/address.h"
#include "src/base/list.h"
#include "src/client/call.h"
#include "src/client/subchannel.h"
#include "src/futures/open_batches.h"
#include "src/loop/loop.h"

namespace darpc::internal {

class PerCoreChannels;

// What the copies of a Channel share. It owns calls until they are sent, picks a Subchannel for
// each, and decides what becomes of those that a connection loses.
class ChannelImpl final : public TransferInitiator,
                          public BatchTarget,
                          private ShutdownGate::Member {
 public:
  // Starts to connect. When the last pointer is gone, the channel closes and then deletes itself.
  // If `make_link` is given, each Link comes from that function, and nothing is dialled.
  static std::shared_ptr<ChannelImpl> Open(const std::vector<Address>& addresses,
                                           ChannelOptions options, std::shared_ptr<Loop> loop,
                                           const Subchannel::LinkMaker& make_link = nullptr);
  ~ChannelImpl();

  // These are for any thread.

  Loop& loop() const { return *loop_; }
  const ChannelOptions& options() const { return options_; }
  PerCoreChannels* per_core() const {
    return per_core_.get();
  }  // Null unless its mode is kPerCore.
  size_t max_message_size() const { return max_message_size_; }

  ChannelState state() const {
    return loop_->inherited() ? ChannelState::kClosed : state_.load(std::memory_order_acquire);
  }
  std::optional<ConnectionInfo> connection() const;

  // The first outcome is OK once the channel has been ready, or the cause if it was unavailable
  // first.
  bool has_first_outcome() const { return has_first_outcome_.load(std::memory_order_acquire); }
  const absl::Status& first_outcome() const { return first_outcome_; }

  // Calls count as queued from before they reach the Loop, so that the inbox is bounded too.
  void CountQueued() { entered_queue_.fetch_add(1, std::memory_order_relaxed); }
  bool HasRoomInQueue() const {
    const int64_t left = left_queue_.load(std::memory_order_relaxed);
    return entered_queue_.load(std::memory_order_relaxed) - left < options_.max_queued_calls;
  }

  Future<> Start(TransferSpec order, absl::Duration timeout) override;

  // Hands the Loop a chain of calls, each of which holds its request and has been counted as
  // queued.
  void Submit(CallOperation& first) override;

  // These are for the Loop's holder.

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

  // These are for its Subchannels.

  // Epochs tell whether a try to connect began before or after a call was queued.
  uint64_t NextEpoch() { return ++epoch_; }
  void SendQueued();
  void OnLost(Call& call, const absl::Status& why);
  void OnSubchannelChanged();
  void OnEndpointGone();

 private:
  ChannelImpl(const std::vector<Address>& addresses, ChannelOptions options,
              std::shared_ptr<Loop> loop, const Subchannel::LinkMaker& make_link);

  static void CloseAndDelete(ChannelImpl* channel);
  void OnShutdown() override { Close(); }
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
  void FailUnreachableCalls();
  absl::Status Failures() const;
  void SetState(ChannelState state);
  bool closed() const { return state_.load(std::memory_order_relaxed) == ChannelState::kClosed; }

  const std::shared_ptr<Loop> loop_;
  std::shared_ptr<Loop> lease_;  // The same Loop, counted as in use until the last Channel is gone.
  const ChannelOptions options_;
  const size_t max_message_size_;
  std::unique_ptr<PerCoreChannels> per_core_;
  std::weak_ptr<ChannelImpl> handle_;
  std::vector<std::unique_ptr<Subchannel>> subchannels_;

  std::vector<ClientEndpoint*> usable_;  // The endpoints that take calls now.
  ClientEndpoint* direct_ = nullptr;     // Set if a request need not be kept for a resend.
  size_t next_usable_ = 0;
  List<Call> queue_;
  size_t queue_size_ = 0;
  uint64_t epoch_ = 0;
  bool unreferenced_ = false;

  std::atomic<int64_t> entered_queue_ = 0;
  std::atomic<int64_t> left_queue_ = 0;  // Only the holder writes it.
  std::atomic<ChannelState> state_ = ChannelState::kConnecting;
  std::atomic<bool> has_first_outcome_ = false;
  absl::Status first_outcome_;
  mutable Mutex connection_mutex_;
  std::optional<ConnectionInfo> connection_ ABSL_GUARDED_BY(connection_mutex_);
};

}  // namespace darpc::internal
