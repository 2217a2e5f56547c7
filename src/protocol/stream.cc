#include "src/protocol/stream.h"

#include "darpc/promise.h"
#include "src/base/errors.h"
#include "src/protocol/message.h"

namespace darpc::internal {
namespace {

size_t CostOf(const MessageBuffer& message) {
  return message.bytes().size() + Stream::kCostOfMessage;
}

bool Streams(Side side, Streaming sides) {
  return sides == Streaming::kBoth ||
         sides == (side == Side::kClient ? Streaming::kClient : Streaming::kServer);
}

void SetAll(const std::vector<std::shared_ptr<Cell<void>>>& waiters, const absl::Status& status) {
  for (const auto& waiter : waiters) waiter->Set(status);
}

}  // namespace

absl::Status ParseStreamed(const MessageBuffer& bytes, Message& message) {
  if (Parse(bytes.bytes(), message)) return absl::OkStatus();
  return absl::InternalError(Unparsable("a streamed message", message));
}

Stream::Stream(std::shared_ptr<Loop> loop, size_t max_message_size, Side side, Streaming sides)
    : loop_(std::move(loop)),
      max_message_size_(max_message_size),
      writing_(Streams(side, sides) ? Writing::kOpen : Writing::kOver),
      peer_streams_(Streams(Opposite(side), sides)) {}

// Reading.

void Stream::Read(std::shared_ptr<PendingRead> read) {
  mutex_.lock();
  if (inbox_.empty() && !end_of_input_.has_value()) read->outcome().BelongTo(loop_);
  if (reader_ != nullptr && !reader_->outcome().done()) {
    mutex_.unlock();
    read->TryClaim();
    return read->Resolve(absl::FailedPreconditionError("an earlier Read() has not completed"));
  }
  reader_ = std::move(read);
  ServeReaderAndUnlock();
}

void Stream::DiscardReads() {
  mutex_.lock();
  discarding_ = true;
  ServeReaderAndUnlock();
}

// Gives a waiting reader the next message, or the end of the stream.
void Stream::ServeReaderAndUnlock() {
  std::shared_ptr<PendingRead> reader;
  ReadResult result = std::optional<MessageBuffer>();
  for (; discarding_ && !inbox_.empty(); inbox_.pop_front()) consumed_ += CostOf(inbox_[0].message);
  if (reader_ != nullptr && (!inbox_.empty() || end_of_input_.has_value())) {
    if (reader = std::move(reader_); !reader->TryClaim()) {
      reader.reset();
    } else if (!inbox_.empty()) {
      consumed_ += CostOf(inbox_.front().message);
      result = std::optional(std::move(inbox_.front().message));
      inbox_.pop_front();
    } else if (!end_of_input_->ok()) {
      result = *end_of_input_;
    }
  }
  const bool schedule = owes_window() && !std::exchange(send_scheduled_, true);
  mutex_.unlock();
  if (schedule) ScheduleSend();
  if (reader != nullptr) reader->Resolve(std::move(result));
}

absl::Status Stream::OnMessage(const Frame& frame, MessageAssembler& assembler) {
  if (!peer_streams_ || assembling_) return ProtocolError("a streamed message is out of place");
  if (received_ >= kStreamWindow) return ProtocolError("a stream's window is overrun");
  if ((frame.flags & FrameHeader::kMore) == 0) {
    Deliver({MessageBuffer(frame.payload)});
    return absl::OkStatus();
  }
  assembling_ = true;
  return assembler.Expect(ticket_, frame.payload, MessageAssembler::Kind::kStreamed,
                          [self = shared_from_this()](absl::StatusOr<AccountedMessage> received) {
                            self->assembling_ = false;
                            received.ok() ? self->Deliver(*std::move(received))
                                          : self->Fail(received.status());
                          });
}

void Stream::Deliver(AccountedMessage received) {
  received_ += CostOf(received.message);
  mutex_.lock();
  if (end_of_input_.has_value()) return mutex_.unlock();
  inbox_.push_back(std::move(received));
  ServeReaderAndUnlock();
}

absl::Status Stream::OnHalfClose() {
  if (!std::exchange(peer_streams_, false) || assembling_) {
    return ProtocolError("a half-close is out of place");
  }
  mutex_.lock();
  if (!end_of_input_.has_value()) end_of_input_ = absl::OkStatus();
  ServeReaderAndUnlock();
  return absl::OkStatus();
}

// Writing.

absl::Status Stream::TryWrite(const Message& message) {
  if (!message.IsInitialized()) {
    return absl::InvalidArgumentError(LacksFields("the message", message));
  }
  const size_t size = message.ByteSizeLong();
  MutexLock lock(mutex_);
  DARPC_RETURN_IF_ERROR(why_not_writing_);
  if (size > max_message_size_) return TooLarge("the message", size, max_message_size_);
  if (full()) {
    return absl::ResourceExhaustedError("the stream is full: wait for Write(), or ask writable()");
  }
  lock.Unlock();
  MessageBuffer bytes;
  Serialize(message, bytes.Reset(size));

  lock.Lock();
  DARPC_RETURN_IF_ERROR(why_not_writing_);
  const bool was_full = full();
  unread_ += CostOf(bytes);
  outbox_.push_back(std::move(bytes));
  const bool filled = !was_full && full();
  changes_ += filled ? 1 : 0;
  const bool schedule = !std::exchange(send_scheduled_, true);
  lock.Unlock();
  if (schedule) ScheduleSend();
  if (filled) loop_->Run([self = shared_from_this()] { self->NotifyWritableChanges(); });
  return absl::OkStatus();
}

bool Stream::writable() const {
  const MutexLock lock(mutex_);
  return !full();
}

Future<> Stream::WhenWritable() {
  const MutexLock lock(mutex_);
  return full() ? AddWaiter(await_room_) : ReadyFuture(absl::OkStatus());
}

Future<> Stream::CloseWrites() {
  return EndWrites(Writing::kHalfClosing, "the stream's writes have been closed");
}

void Stream::Drain(absl::AnyInvocable<void(const absl::Status&)> then) {
  OnWritableChange(nullptr);
  EndWrites(Writing::kDraining, "the handler has answered").Then(std::move(then));
}

Future<> Stream::EndWrites(Writing ending, std::string_view why) {
  MutexLock lock(mutex_);
  if (writing_ == Writing::kOver) return ReadyFuture(drained_);
  writing_ = ending;
  why_not_writing_ = absl::FailedPreconditionError(Cat(why));
  Future<> drained = AddWaiter(await_drain_);
  const bool schedule = !std::exchange(send_scheduled_, true);
  lock.Unlock();
  if (schedule) ScheduleSend();
  return drained;
}

Future<> Stream::AddWaiter(Waiters& waiters) {
  std::erase_if(waiters, [](const auto& waiter) { return waiter->done(); });
  Cell<void>& waiter = *waiters.emplace_back(std::make_shared<Cell<void>>());
  waiter.BelongTo(loop_);
  return Future<>(waiter.MakeHandle());
}

absl::Status Stream::OnWindow(const Frame& frame) {
  uint64_t read = 0;
  if (!ByteReader(frame.payload).Get(read)) return ProtocolError("a window update is cut short");
  MutexLock lock(mutex_);
  if (read > unread_) return ProtocolError("a stream's reader has read more than was written");
  const bool was_full = full();
  unread_ -= read;
  if (!was_full || full()) return absl::OkStatus();
  ++changes_;
  const Waiters waiters = std::exchange(await_room_, {});
  lock.Unlock();
  SetAll(waiters, absl::OkStatus());
  NotifyWritableChanges();
  return absl::OkStatus();
}

void Stream::OnWritableChange(std::function<void(bool)> callback) {
  auto shared = callback ? std::make_shared<decltype(callback)>(std::move(callback)) : nullptr;
  const MutexLock lock(mutex_);
  on_change_.swap(shared);
  changes_notified_ = changes_;
}

// Changes are counted, so that a writer that saw the stream full is told even if that was brief.
void Stream::NotifyWritableChanges() {
  loop_->Schedule([this, self = shared_from_this()] {
    for (MutexLock lock(mutex_); on_change_ != nullptr && changes_notified_ < changes_;
         lock.Lock()) {
      std::shared_ptr<std::function<void(bool)>> callback = on_change_;
      const bool has_room = ++changes_notified_ % 2 == 0;
      lock.Unlock();
      (*std::exchange(callback, nullptr))(has_room);
    }
  });
}

// Sending.

void Stream::ScheduleSend() {
  loop_->Run([self = shared_from_this()] {
    if (self->endpoint_ != nullptr) self->endpoint_->AddSource(*self);
  });
}

bool Stream::Emit() {
  mutex_.lock();
  if (owes_window()) {
    const uint64_t read = std::exchange(consumed_, 0);
    received_ -= read;
    ByteWriter(endpoint_->Write({.type = FrameType::kWindow, .ticket = ticket_}, sizeof read))
        .Put(read);
    mutex_.unlock();
    return true;
  }
  if (large_rest_.empty()) return EmitNextAndUnlock();
  mutex_.unlock();
  WritePiece(*endpoint_, ticket_, large_rest_);
  if (large_rest_.empty()) large_ = {};
  return true;
}

bool Stream::EmitNextAndUnlock() {
  if (outbox_.empty()) {
    send_scheduled_ = false;
    if (writing_ == Writing::kOpen || writing_ == Writing::kOver) {
      mutex_.unlock();
      return false;
    }
    if (writing_ == Writing::kHalfClosing) {
      endpoint_->Write({.type = FrameType::kHalfClose, .ticket = ticket_}, 0);
    }
    StopWritingAndUnlock(absl::OkStatus());
    return false;
  }
  MessageBuffer message = std::move(outbox_.front());
  outbox_.pop_front();
  mutex_.unlock();

  const Bytes bytes = message.bytes();
  // The message was written before the limit was agreed.
  if (bytes.size() > endpoint_->max_message_size()) {
    Fail(TooLarge("a message", bytes.size(), endpoint_->max_message_size()));
  } else if (bytes.size() <= endpoint_->slot_capacity()) {
    ByteWriter(endpoint_->Write({.type = FrameType::kMessage, .ticket = ticket_}, bytes.size()))
        .Put(bytes);
  } else {
    const auto size = static_cast<uint32_t>(bytes.size());
    ByteWriter(endpoint_->Write({FrameType::kMessage, FrameHeader::kMore, ticket_}, sizeof size))
        .Put(size);
    large_rest_ = bytes;
    large_ = std::move(message);
  }
  return true;
}

// Beginning and ending.

void Stream::Attach(Endpoint& endpoint, Ticket ticket,
                    std::function<void(absl::Status)> on_failure) {
  endpoint_ = &endpoint;
  ticket_ = ticket;
  on_failure_ = std::move(on_failure);
  const MutexLock lock(mutex_);
  max_message_size_ = endpoint.max_message_size();
  if (send_scheduled_) endpoint.AddSource(*this);
}

void Stream::Detach() {
  Unlink();
  endpoint_ = nullptr;
  on_failure_ = nullptr;
  large_rest_ = {};
  large_ = {};
}

void Stream::Fail(const absl::Status& why) {
  if (endpoint_ == nullptr) return;
  End(why);
  loop_->Schedule([self = shared_from_this(), why] {
    if (const auto on_failure = self->on_failure_) on_failure(why);
  });
}

void Stream::End(const absl::Status& outcome) {
  mutex_.lock();
  StopWritingAndUnlock(outcome.ok() ? absl::AbortedError("the handler has answered") : outcome);
  mutex_.lock();
  if (!end_of_input_.has_value()) end_of_input_ = outcome;
  ServeReaderAndUnlock();
}

// `drained` is OK if every message that was written has been sent.
void Stream::StopWritingAndUnlock(const absl::Status& drained) {
  const bool was_full = full();
  if (std::exchange(writing_, Writing::kOver) == Writing::kOver) return mutex_.unlock();
  changes_ += was_full ? 1 : 0;
  drained_ = drained;
  if (!drained.ok()) why_not_writing_ = drained;
  outbox_.clear();
  const Waiters waiters[] = {std::exchange(await_drain_, {}), std::exchange(await_room_, {})};
  mutex_.unlock();
  for (const Waiters& each : waiters) SetAll(each, drained);
  if (was_full) loop_->Run([self = shared_from_this()] { self->NotifyWritableChanges(); });
}

}  // namespace darpc::internal
