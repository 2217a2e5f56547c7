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

// The part of an endpoint that moves one Stream's messages.
class StreamTransport {
 public:
  // The Stream has something for `TakeWindow` or `TakeOutput`. The Loop's holder calls this.
  virtual void OnStreamReady() = 0;

 protected:
  ~StreamTransport() = default;
};

// Queues the messages of one streaming call in both directions, on a client or a server and in
// either protocol. The call, its Reader and Writer, and its StreamTransport share it.
//
//
// A writer may add a message while less than a window of bytes is unread at the peer. So every
// added message may be sent at once, and a stalled reader holds at most a window and one message.
//
// The application may call it from any thread. Its lock is never held while a future completes.
class Stream final : public UntypedStream, public std::enable_shared_from_this<Stream> {
 public:
  // Each message counts this many extra bytes, so that empty messages fill the window too.
  static constexpr size_t kCostOfMessage = 64;
  static size_t CostOf(const MessageBuffer& message) {
    return message.bytes().size() + kCostOfMessage;
  }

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
  using OnFailure = std::function<void(absl::Status)>;
  void Attach(StreamTransport& transport, const EndpointBase& endpoint, OnFailure on_failure);
  void Detach();

  // Call this once the handler has answered. `then` runs from the ready queue when every message
  // has been sent, or with the reason why some never will be.
  void Drain(absl::AnyInvocable<void(const absl::Status& sent)> then);

  // The rest is for the StreamTransport.

  bool peer_streams() const { return peer_streams_; }

  // Says whether the peer may send another message.
  bool has_room() const { return received_ < kStreamWindow; }

  void Deliver(Bytes message);
  void Deliver(absl::StatusOr<AccountedMessage> received);
  void EndInput();
  void Fail(const absl::Status& why);

  // Returns the cost of the messages that have been read, or zero if it is not yet worth reporting.
  size_t TakeWindow();

  // Once the output has no message, `OnStreamReady` announces the next.
  struct Output {
    std::optional<AccountedMessage> message = {};
    bool half_close = false;
  };
  Output TakeOutput();

  // The peer has taken messages of this cost. An error means that it broke the protocol.
  absl::Status OnWindow(uint64_t cost);

 private:
  enum class Writing { kOpen, kHalfClosing, kDraining, kOver };

  using Waiters = std::vector<std::shared_ptr<Cell<void>>>;

  Future<> EndWrites(Writing ending, std::string_view why);

  void NotifyWritableChanges();
  void NotifyTransport() ABSL_LOCKS_EXCLUDED(mutex_);
  Future<> AddWaiter(Waiters& waiters) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // These functions release the lock, because they may go on to complete a future.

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
  // Each is true while the transport is going to take the output or the window.
  bool send_scheduled_ ABSL_GUARDED_BY(mutex_) = false;
  bool window_scheduled_ ABSL_GUARDED_BY(mutex_) = false;

  std::shared_ptr<MemoryAccount> account_ ABSL_GUARDED_BY(mutex_);

  std::deque<AccountedMessage> outbox_ ABSL_GUARDED_BY(mutex_);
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
  StreamTransport* transport_ = nullptr;
  const EndpointBase* endpoint_ = nullptr;
  OnFailure on_failure_;
  // This is the cost of the received messages that have not been reported as read.
  size_t received_ = 0;
  bool peer_streams_;
};

}  // namespace darpc::internal
