#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "darpc/channel.h"
#include "src/base/address.h"
#include "src/base/list.h"
#include "src/base/shedding.h"
#include "src/client/call.h"
#include "src/client/subchannel.h"
#include "src/client/throttle.h"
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
  // Starts to connect. When the last pointer and call are gone, the channel closes and then deletes
  // itself. If `make_link` is given, each Link comes from that function, and nothing is dialled.
  static std::shared_ptr<ChannelImpl> Open(const std::vector<Address>& addresses,
                                           ChannelOptions options, std::shared_ptr<Loop> loop,
                                           const Subchannel::LinkMaker& make_link = nullptr);
  ~ChannelImpl();

  // These are for any thread.

  Loop& loop() const { return *loop_; }
  const ChannelOptions& options() const { return options_; }
  // This is null unless its mode is kPerCore.
  PerCoreChannels* per_core() const { return per_core_.get(); }

  bool speaks_only_grpc() const;

  // Says whether a call without options needs nothing but to be sent.
  bool has_plain_calls() const { return has_plain_calls_; }

  // Each call is a reference, and so is each family of shared pointers. The last closes the
  // channel.
  void AddReference() { references_.fetch_add(1, std::memory_order_relaxed); }
  void DropReference() {
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) CloseAndDelete();
  }

  size_t max_message_size() const { return max_message_size_; }

  ChannelState state() const {
    return loop_->inherited() ? ChannelState::kClosed : state_.load(std::memory_order_acquire);
  }
  std::optional<ConnectionInfo> connection() const;

  // The first outcome is OK once the channel has been ready, or the cause if it was unavailable
  // first.
  bool has_first_outcome() const { return has_first_outcome_.load(std::memory_order_acquire); }
  const absl::Status& first_outcome() const { return first_outcome_; }

  // Calls count as queued from before they reach the Loop, so that the inbox is bounded too. So do
  // the `batched` calls that this thread has yet to submit.
  bool HasRoomInQueue(int batched = 0) const {
    const int64_t left = left_queue_.load(std::memory_order_relaxed);
    return entered_queue_.load(std::memory_order_relaxed) - left + batched <
           options_.max_queued_calls;
  }

  Future<> Start(std::span<TransferSpec> specs, absl::Duration timeout) override;

  // Hands the Loop a chain of calls, each of which holds its request.
  void Submit(CallOperation& first, int count) override;

  // These are for the Loop's holder.

  // Puts the call in flight if nothing is in its way, and returns where its request goes.
  [[gnu::always_inline]] std::byte* TrySendAtOnce(Call& call, size_t size) {
    if (direct_ == nullptr || !queue_.empty() || !direct_->IsSmall(size)) return nullptr;
    if (!call.plain && call.deadline != kNever && throttle_.active()) return nullptr;
    std::byte* const slot =
        call.plain ? direct_->TrySendPlain(call, size) : direct_->TrySend(call, size);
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
  void OnAnswered(const Call& call,
                  const absl::Status& status);  // Only for a call with a deadline.
  void OnLost(Call& call, const absl::Status& why);
  void OnSubchannelChanged();
  void OnEndpointGone();

 private:
  ChannelImpl(const std::vector<Address>& addresses, ChannelOptions options,
              std::shared_ptr<Loop> loop, const Subchannel::LinkMaker& make_link);

  [[gnu::noinline]] void CloseAndDelete();
  std::shared_ptr<ChannelImpl> Share();
  void OnShutdown() override { Close(); }
  void Forward(Call& call);
  [[gnu::noinline]] void Admit(Call& call);
  void Enqueue(Call& call);
  void Dequeue(Call& call);
  void CountQueued(int count) { entered_queue_.fetch_add(count, std::memory_order_relaxed); }
  void CountUnqueued() {
    left_queue_.store(left_queue_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }
  void End(Call& call, const absl::Status& why);
  bool IsFull() const;
  bool TrySend(Call& call);
  bool ShouldShed(const Call& call);
  void FailUnreachableCalls();
  absl::Status Failures() const;
  void SetState(ChannelState state);
  bool closed() const { return state_.load(std::memory_order_relaxed) == ChannelState::kClosed; }

  const std::shared_ptr<Loop> loop_;
  std::shared_ptr<Loop> lease_;  // The same Loop, counted as in use until the last Channel is gone.
  const ChannelOptions options_;
  const size_t max_message_size_;
  std::unique_ptr<PerCoreChannels> per_core_;
  const bool has_plain_calls_ =
      options_.mode != ClientMode::kPerCore && options_.interceptors.empty();
  std::atomic<int64_t> references_ = 0;
  std::vector<std::unique_ptr<Subchannel>> subchannels_;

  std::vector<ClientProtocol*> usable_;  // The connections that take calls now.
  ClientEndpoint* direct_ = nullptr;     // Set if a request need not be kept for a resend.
  size_t next_usable_ = 0;
  List<Call> queue_;
  size_t queue_size_ = 0;
  Shedder shedder_;
  Throttle throttle_;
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
