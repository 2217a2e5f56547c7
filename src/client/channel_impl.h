#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "darpc/channel.h"
#include "src/base/list.h"
#include "src/base/shedding.h"
#include "src/client/balancer.h"
#include "src/client/call.h"
#include "src/client/discovery.h"
#include "src/client/retry_budget.h"
#include "src/futures/open_batches.h"
#include "src/loop/loop.h"

namespace darpc::internal {

class PerCoreChannels;

// What the copies of a Channel share. Its Discovery lists the servers, and its Balancer picks among
// them. channel_queue.cc holds each call until it is sent, and channel_retries.cc decides what
// follows each attempt.
class ChannelImpl final : public BatchTarget, private ShutdownGate::Member {
 public:
  using LinkMaker = std::function<LinkOrError(const Address& address, std::optional<int> core)>;

  // Starts to connect. When the last pointer and call are gone, the channel closes and then deletes
  // itself. If `make_link` is given, each Link comes from that function, and nothing is dialled.
  static std::shared_ptr<ChannelImpl> Open(const ChannelTarget& target, ChannelOptions options,
                                           std::shared_ptr<Loop> loop,
                                           LinkMaker make_link = nullptr);
  ~ChannelImpl();

  // These are for any thread.

  Loop& loop() const { return *loop_; }
  const ChannelOptions& options() const { return options_; }
  const ChannelTarget& first_target() const { return first_target_; }
  const std::shared_ptr<ChannelMeters>& meters() const { return meters_; }

  // This is null unless its mode is kPerCore.
  PerCoreChannels* per_core() const { return per_core_.get(); }

  bool speaks_only_grpc() const { return speaks_only_grpc_; }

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

  // Hands the Loop a chain of calls, each of which holds its request.
  void Submit(CallOperation& first, int count) override;

  // These are for the Loop's holder.

  // Puts the call in flight if nothing is in its way, and returns where its request goes.
  [[gnu::always_inline]] std::byte* TrySendAtOnce(Call& call, size_t size) {
    if (!call.plain) return TrySendWithOptions(call, size);
    if (size >= direct_size_limit_) return nullptr;
    std::byte* const slot = direct_->TrySendPlain(call, size);
    if (slot != nullptr) BeginAttempt(call, *direct_meter_);
    return slot;
  }

  void Cancel(Call& call);
  void Expire(Call& call);
  void OnRetryTimer(Call& call);
  void CancelHedge(Call& hedge);

  void SetAddresses(std::vector<Address> addresses);
  void Close();

  // Returns the transfers of the connection on which a server has made `offer`.
  absl::StatusOr<TransferScheduler*> FindTransfers(OfferId offer) const;

  // These are for its Backends and their Subchannels.

  const LinkMaker& make_link() const { return make_link_; }
  Discovery& discovery() { return discovery_; }

  // Epochs tell whether a try to connect began before or after a call was queued.
  uint64_t NextEpoch() { return ++epoch_; }
  void SendQueued(Backend& backend);
  void OnAnswer(Call& call, Subchannel& from, absl::Status status);
  void OnLost(Call& call, Backend& backend, const absl::Status& why, Loss loss);
  void OnServersChanged();
  void OnEndpointGone();

 private:
  enum class Place : bool { kBack, kFront };

  ChannelImpl(const ChannelTarget& target, ChannelOptions options, std::shared_ptr<Loop> loop,
              LinkMaker make_link);

  static absl::Status ClosedError() { return absl::CancelledError("the channel was closed"); }

  // channel_impl.cc
  [[gnu::noinline]] void CloseAndDelete();
  void OnShutdown() override { Close(); }
  void OnDiscovery();
  void ChooseDirectConnection();
  void UpdateDirectSizeLimit() {
    direct_size_limit_ = direct_ != nullptr && queued_ == 0 ? direct_->largest_small() + 1 : 0;
  }
  absl::Status Failures() const;
  void SetState(ChannelState state);
  bool closed() const { return state_.load(std::memory_order_relaxed) == ChannelState::kClosed; }

  // channel_queue.cc
  [[gnu::noinline]] std::byte* TrySendWithOptions(Call& call, size_t size);
  void Forward(Call& first, int count);
  [[gnu::noinline]] void AdmitNew(Call& call);
  void Admit(Call& call, Place place);
  absl::StatusOr<Backend*> Route(const Call& call);
  bool IsFull(Backend* backend);
  Backend* SoleServer(Backend* route) const;
  bool IsThrottled(const Call& call, Backend* route);
  void Enqueue(Call& call, Backend* backend, Place place);
  void Dequeue(Call& call);
  void RouteQueuedCalls();
  bool SendNext(Backend& backend);
  bool SendNext();
  bool TrySend(Call& call, Backend& backend);
  bool TrySend(Call& call, Subchannel& subchannel);
  bool ShouldShed(const Call& call);
  void End(Call& call, const absl::Status& why);
  void Withdraw(Call& call, absl::StatusCode code);
  void CountQueued(int count) { entered_queue_.fetch_add(count, std::memory_order_relaxed); }
  void CountUnqueued(int count) {
    left_queue_.store(left_queue_.load(std::memory_order_relaxed) + count,
                      std::memory_order_relaxed);
  }

  // channel_retries.cc
  [[gnu::always_inline]] void BeginAttempt(Call& call, ServerMeter& meter) {
    call.stage = Call::Stage::kSent;
    call.meter = &meter.For(*call.method);
    if (call.meter->CountCall(loop_->recent_time())) StartTiming(call);
  }
  [[gnu::noinline]] void StartTiming(Call& call);
  void OnSent(Call& call, Subchannel& subchannel);
  void EndAttempt(Call& call, absl::StatusCode code);
  void JudgeAnswer(const Call& call, bool was_trial, Subchannel* from, absl::StatusCode code);
  void CountFailure(std::span<Subchannel* const> subchannels, TimePoint start);
  bool HasOtherConnections(const Backend& backend) const;
  static void Finish(Call& call, const Subchannel& from, absl::Status status);
  bool IsRetriedByPolicy(const Call& call, const absl::Status& status) const;
  bool HasRetriesLeft(const Call& call) const;
  Duration PauseBeforeRetry(const Call& call) const;
  void BackOff(Call& call, const Backend& backend, const absl::Status& why, TimePoint until);
  void Retry(Call& call);
  void SendHedge(Call& call);
  void AdoptAnswer(Call& hedge, const Subchannel& from, const absl::Status& status);
  bool TryAwaitHedge(Call& call, const absl::Status& failure);
  static void EndHedge(Call& hedge);

  const std::shared_ptr<Loop> loop_;
  std::shared_ptr<Loop> lease_;  // The same Loop, counted as in use until the last Channel is gone.
  const size_t max_message_size_;
  std::unique_ptr<PerCoreChannels> per_core_;
  const bool has_plain_calls_;
  std::atomic<int64_t> references_ = 1;

  // These are set while every call without a route goes to the same connection.
  ClientEndpoint* direct_ = nullptr;
  ServerMeter* direct_meter_ = nullptr;

  // A request below this size can go straight to `direct_`. It is zero while calls are queued.
  size_t direct_size_limit_ = 0;

  size_t queued_ = 0;  // It counts the calls in `queue_`, and in the queues of the Backends.
  std::atomic<int64_t> entered_queue_ = 0;
  std::atomic<int64_t> left_queue_ = 0;  // Only the holder writes it.

  const ChannelOptions options_;
  const ChannelTarget first_target_;
  const LinkMaker make_link_;  // Set only by a Sandbox.
  const std::shared_ptr<ChannelMeters> meters_ = std::make_shared<ChannelMeters>();
  Discovery discovery_;
  Balancer balancer_{*this};

  SendQueue queue_;  // These calls may go to any server, or have yet to be routed.
  Shedder shedder_;
  List<Call> backing_off_;  // These calls wait for a retry, or for their hedge.
  RetryBudget budget_{options_.retry};
  uint64_t epoch_ = 0;
  absl::Status unavailable_;  // It is OK unless the state is kUnavailable.
  bool unreferenced_ = false;

  std::atomic<bool> speaks_only_grpc_ = false;
  std::atomic<ChannelState> state_ = ChannelState::kConnecting;
  std::atomic<bool> has_first_outcome_ = false;
  absl::Status first_outcome_;
  mutable Mutex connection_mutex_;
  std::optional<ConnectionInfo> connection_ ABSL_GUARDED_BY(connection_mutex_);
};

}  // namespace darpc::internal
