#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "darpc/internal/call_handle.h"
#include "src/base/list.h"
#include "src/base/timer.h"
#include "src/endpoint/client_endpoint.h"

namespace darpc::internal {

class ChannelCore;

// Holds a serialised message. It keeps its memory from one call to the next.
class MessageBuffer {
 public:
  // Makes room for `size` bytes in place of what it held.
  std::byte* Reset(size_t size) {
    if (size > capacity_) {
      capacity_ = std::bit_ceil(size);
      data_ = std::make_unique_for_overwrite<std::byte[]>(capacity_);
    }
    size_ = size;
    return data_.get();
  }

  Bytes bytes() const { return {data_.get(), size_}; }
  size_t capacity() const { return capacity_; }

 private:
  std::unique_ptr<std::byte[]> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

// One call, from its stub to its outcome.
//
// The caller fills it in and hands it to the channel's Loop. From then until `done` is set it is
// the Loop's, and the handle's owner acts on it only through tasks on that Loop. So there is no
// reference count, and a cancel, a timeout and a reply cannot race.
class Call : public OutgoingCall, public ListNode {
 public:
  enum class Stage : uint8_t { kNew, kQueued, kSent, kDone };

  // Back to the pool, so that a call in steady state allocates nothing.
  void Recycle();

  // Once: on the Loop, or by the caller before the Loop has seen the call.
  void Complete(absl::Status outcome);
  void CompleteWithReply(Bytes bytes) {
    ByteWriter(message.Reset(bytes.size())).Put(bytes);
    Complete(absl::OkStatus());
  }

  // The same, for an error of the library's own, which names the method.
  void Fail(const absl::Status& why);

  // On the Loop. Each takes the call over from its handle.
  void Abandon();
  void AwaitWithCallback();

  // Set by the caller.
  std::shared_ptr<ChannelCore> channel;
  google::protobuf::MessageLite* reply = nullptr;
  bool refuse_when_full = false;
  bool wait_for_ready = false;
  Call* next = nullptr;  // In a batch, or in the pool.

  // Set by the handle's owner.
  CallHandle::Callback callback;
  std::shared_ptr<Loop> callback_loop;  // Null for the channel's own.
  bool cancel_requested = false;        // A task that points here may still be on its way.

  // The Loop's.
  Stage stage = Stage::kNew;
  bool cancelled_early = false;  // While it was still in a batch or the inbox.
  bool may_have_run = false;     // On an earlier connection.
  uint16_t times_lost = 0;
  uint64_t queued_in_epoch = 0;
  Timer deadline_timer{[this] { OnDeadline(); }};

  // The request unless it went straight into a slot, and then the reply.
  MessageBuffer message;
  absl::Status status;
  std::atomic<bool> done = false;

 private:
  enum class Heir : uint8_t { kHandle, kCallback, kNobody };

  void OnDeadline();
  void ScheduleCallback();

  Heir heir_ = Heir::kHandle;
};

}  // namespace darpc::internal
