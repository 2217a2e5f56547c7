#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "darpc/internal/mutex.h"
#include "darpc/internal/untyped_stream.h"
#include "src/protocol/large_messages.h"

namespace darpc::internal {

// The messages of one streaming call, both ways, on either side.
//
// A writer may add a message while less than a window of them is unread at the peer. So whatever it
// has added may be sent at once, and a reader that stalls holds a window and one message at most.
//
// The application uses it from any thread, under a lock that is never held while a future
// completes. The Endpoint's part belongs to the Loop's holder.
class Stream final : public UntypedStream,
                     public std::enable_shared_from_this<Stream>,
                     private FrameSource {
 public:
  // So that empty messages fill the window too.
  static constexpr size_t kCostOfMessage = 64;

  Stream(std::shared_ptr<Loop> loop, size_t max_message_size, Side side, Streaming sides);

  void Read(std::shared_ptr<PendingRead> read) override;
  void DiscardReads() override;
  absl::Status TryWrite(const Message& message) override;
  bool writable() const override;
  Future<> WhenWritable() override;
  void OnWritableChange(std::function<void(bool writable)> callback) override;
  Future<> CloseWrites() override;

  // From any thread: the call is over, with `outcome` for a reader. The first counts.
  void End(const absl::Status& outcome);

  // For the Loop's holder.

  // The call's request has been sent, or has arrived. `on_failure` runs from the ready queue if the
  // stream cannot go on although the call could.
  void Attach(Endpoint& endpoint, Ticket ticket, std::function<void(absl::Status)> on_failure = {});
  void Detach();

  // The handler has answered. Runs `then` from the ready queue, once its messages have been sent,
  // or with the reason why some never will be.
  void Drain(absl::AnyInvocable<void(const absl::Status& sent)> then);

  // An error is the peer's.
  absl::Status OnMessage(const Frame& frame, MessageAssembler& assembler);
  absl::Status OnHalfClose();
  absl::Status OnWindow(const Frame& frame);

 private:
  enum class Writing { kOpen, kHalfClosing, kDraining, kOver };

  using Waiters = std::vector<std::shared_ptr<Cell<void>>>;

  Future<> EndWrites(Writing ending, std::string_view why);
  bool Emit() override;
  void Deliver(AccountedMessage received);
  void Fail(const absl::Status& why);
  void NotifyWritableChanges();
  void ScheduleSend() ABSL_LOCKS_EXCLUDED(mutex_);
  Future<> AddWaiter(Waiters& waiters) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // These functions release the lock, because they may go on to complete a future.
  bool EmitNextAndUnlock() ABSL_UNLOCK_FUNCTION(mutex_);
  void ServeReaderAndUnlock() ABSL_UNLOCK_FUNCTION(mutex_);
  void StopWritingAndUnlock(const absl::Status& drained) ABSL_UNLOCK_FUNCTION(mutex_);

  bool full() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return writing_ != Writing::kOver && unread_ >= kStreamWindow;
  }
  bool owes_window() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return consumed_ >= kStreamWindow / 4;
  }

  const std::shared_ptr<Loop> loop_;

  mutable Mutex mutex_;
  size_t max_message_size_ ABSL_GUARDED_BY(mutex_);
  bool send_scheduled_ =
      false;  // The FrameSource is open, or a task that will open it is on its way.

  std::deque<MessageBuffer> outbox_ ABSL_GUARDED_BY(mutex_);
  size_t unread_ ABSL_GUARDED_BY(mutex_) =
      0;  // The cost of what was written, until the peer says that it was read.
  Writing writing_ ABSL_GUARDED_BY(mutex_);
  absl::Status why_not_writing_ ABSL_GUARDED_BY(mutex_);
  absl::Status drained_ ABSL_GUARDED_BY(mutex_);  // Once writing is over, whether all was sent.
  Waiters await_room_ ABSL_GUARDED_BY(mutex_);
  Waiters await_drain_ ABSL_GUARDED_BY(mutex_);
  uint64_t changes_ ABSL_GUARDED_BY(mutex_) = 0;  // Of `writable`.
  std::shared_ptr<std::function<void(bool)>> on_change_ ABSL_GUARDED_BY(mutex_);
  uint64_t changes_notified_ ABSL_GUARDED_BY(mutex_) = 0;

  std::deque<AccountedMessage> inbox_ ABSL_GUARDED_BY(mutex_);
  size_t consumed_ ABSL_GUARDED_BY(mutex_) =
      0;  // The cost of what was read, until the peer is told.
  std::optional<absl::Status> end_of_input_ ABSL_GUARDED_BY(mutex_);
  bool discarding_ ABSL_GUARDED_BY(mutex_) = false;
  std::shared_ptr<PendingRead> reader_ ABSL_GUARDED_BY(mutex_);

  // The Loop's.
  Endpoint* endpoint_ = nullptr;
  Ticket ticket_;
  std::function<void(absl::Status)> on_failure_;
  MessageBuffer large_;  // The message that is leaving in pieces,
  Bytes large_rest_;     // and what is left of it.
  size_t received_ = 0;  // The cost of what has arrived, until the peer is told that it was read.
  bool peer_streams_;
  bool assembling_ = false;
};

}  // namespace darpc::internal
