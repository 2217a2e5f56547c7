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

// Carries the messages of one streaming call in both directions, on a client or a server. The call,
// its Reader and Writer, and the BulkState share it.
//
// A writer may add a message while less than a window of bytes is unread at the peer. So every
// added message may be sent at once, and a stalled reader holds at most a window and one message.
//
// The application may call it from any thread. Its lock is never held while a future completes.
class Stream final : public UntypedStream,
                     public std::enable_shared_from_this<Stream>,
                     private FrameSource {
 public:
  // Each message counts this many extra bytes, so that empty messages fill the window too.
  static constexpr size_t kCostOfMessage = 64;

  Stream(std::shared_ptr<Loop> loop, size_t max_message_size, Side side, Streaming sides);

  void Read(std::shared_ptr<PendingRead> read) override;
  void DiscardReads() override;
  absl::Status TryWrite(const Message& message) override;
  bool writable() const override;
  Future<> WhenWritable() override;
  void OnWritableChange(std::function<void(bool writable)> callback) override;
  Future<> CloseWrites() override;

  // Ends the stream, and a reader then gets `outcome`. Any thread may call it; the first call wins.
  void End(const absl::Status& outcome);

  // Only the Loop's holder may call the remaining methods.

  // Call this once the request has been sent or has arrived. `on_failure` runs from the ready queue
  // if the stream fails while its call is still alive.
  void Attach(Endpoint& endpoint, Ticket ticket, std::function<void(absl::Status)> on_failure = {});
  void Detach();

  // Call this once the handler has answered. `then` runs from the ready queue when every message
  // has been sent, or with the reason why some never will be.
  void Drain(absl::AnyInvocable<void(const absl::Status& sent)> then);

  // An error means that the peer broke the protocol.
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
  // This is true while the Endpoint has this source, or a task that adds it is queued.
  bool send_scheduled_ ABSL_GUARDED_BY(mutex_) = false;

  std::deque<MessageBuffer> outbox_ ABSL_GUARDED_BY(mutex_);
  // This is the cost of the written messages that the peer has not yet reported as read.
  size_t unread_ ABSL_GUARDED_BY(mutex_) = 0;
  Writing writing_ ABSL_GUARDED_BY(mutex_);
  absl::Status why_not_writing_ ABSL_GUARDED_BY(mutex_);
  // Once writing is over, this says whether every message was sent.
  absl::Status drained_ ABSL_GUARDED_BY(mutex_);
  Waiters await_room_ ABSL_GUARDED_BY(mutex_);
  Waiters await_drain_ ABSL_GUARDED_BY(mutex_);
  uint64_t changes_ ABSL_GUARDED_BY(mutex_) = 0;  // It counts the changes of `writable`.
  std::shared_ptr<std::function<void(bool)>> on_change_ ABSL_GUARDED_BY(mutex_);
  uint64_t changes_notified_ ABSL_GUARDED_BY(mutex_) = 0;

  std::deque<AccountedMessage> inbox_ ABSL_GUARDED_BY(mutex_);
  // This is the cost of the messages that were read but not yet reported to the peer.
  size_t consumed_ ABSL_GUARDED_BY(mutex_) = 0;
  std::optional<absl::Status> end_of_input_ ABSL_GUARDED_BY(mutex_);
  bool discarding_ ABSL_GUARDED_BY(mutex_) = false;
  std::shared_ptr<PendingRead> reader_ ABSL_GUARDED_BY(mutex_);

  // Only the Loop's holder uses the remaining members.
  Endpoint* endpoint_ = nullptr;
  Ticket ticket_;
  std::function<void(absl::Status)> on_failure_;
  MessageBuffer large_;  // This message is being sent in pieces.
  Bytes large_rest_;     // These bytes of `large_` are still unsent.
  // This is the cost of the received messages that have not been reported as read.
  size_t received_ = 0;
  bool peer_streams_;
  bool assembling_ = false;
};

}  // namespace darpc::internal
