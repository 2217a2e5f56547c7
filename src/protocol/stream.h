#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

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
  using Lock = std::unique_lock<std::mutex>;

  Future<> EndWrites(Writing ending, std::string_view why);
  bool Emit() override;
  bool EmitNextAndUnlock(Lock lock);
  void Deliver(AccountedMessage received);
  void Fail(const absl::Status& why);
  void NotifyWritableChanges();

  // Each of these lets go of the lock.
  void ServeReaderAndUnlock(Lock lock);
  void ScheduleSendAndUnlock(Lock lock);
  void StopWritingAndUnlock(Lock lock, const absl::Status& drained);
  Future<> AddWaiter(Lock lock, Waiters& waiters);

  bool full() const { return writing_ != Writing::kOver && unread_ >= kStreamWindow; }
  bool owes_window() const { return consumed_ >= kStreamWindow / 4; }

  const std::shared_ptr<Loop> loop_;

  mutable std::mutex mutex_;
  size_t max_message_size_;
  bool send_scheduled_ =
      false;  // The FrameSource is open, or a task that will open it is on its way.

  std::deque<MessageBuffer> outbox_;
  size_t unread_ = 0;  // The cost of what was written, until the peer says that it was read.
  Writing writing_;
  absl::Status why_not_writing_;
  absl::Status drained_;  // Once writing is over, whether all was sent.
  Waiters await_room_;
  Waiters await_drain_;
  uint64_t changes_ = 0;  // Of `writable`.
  std::shared_ptr<std::function<void(bool)>> on_change_;
  uint64_t changes_notified_ = 0;

  std::deque<AccountedMessage> inbox_;
  size_t consumed_ = 0;  // The cost of what was read, until the peer is told.
  std::optional<absl::Status> end_of_input_;
  bool discarding_ = false;
  std::shared_ptr<PendingRead> reader_;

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
