#include "src/protocol/stream.h"

#include "darpc/promise.h"
#include "src/base/errors.h"
#include "src/protocol/message.h"

namespace darpc::internal {
namespace {

bool Streams(Side side, Streaming sides) {
  return sides == Streaming::kBoth ||
         sides == (side == Side::kClient ? Streaming::kClient : Streaming::kServer);
}

void SetAll(const std::vector<std::shared_ptr<Cell<void>>>& waiters, const absl::Status& status) {
  for (const auto& waiter : waiters) waiter->Set(status);
}

}  // namespace

absl::Status ParseStreamed(const MessageBuffer& bytes, Message& message) {
  const Parsed parsed = Parse(bytes.bytes(), message);
  if (parsed == Parsed::kOk) return absl::OkStatus();
  return ParseError(parsed, absl::StatusCode::kInternal, "a streamed message", message);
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
  const bool schedule = owes_window() && !std::exchange(window_scheduled_, true);
  mutex_.unlock();
  if (schedule) NotifyTransport();
  if (reader != nullptr) reader->Resolve(std::move(result));
}

void Stream::Deliver(Bytes message) {
  const std::shared_ptr<MemoryAccount>& account = endpoint_->account();
  const size_t cost = message.size() + kCostOfMessage;
  const absl::Status room = account != nullptr ? account->CheckShare(cost) : absl::OkStatus();
  if (!room.ok()) return Fail(room);
  Deliver(AccountedMessage{.message = MessageBuffer(message), .charge = {account, cost}});
}

void Stream::Deliver(absl::StatusOr<AccountedMessage> received) {
  if (!received.ok()) return Fail(received.status());
  received_ += CostOf(received->message);
  mutex_.lock();
  if (end_of_input_.has_value()) return mutex_.unlock();
  inbox_.push_back(*std::move(received));
  ServeReaderAndUnlock();
}

void Stream::EndInput() {
  peer_streams_ = false;
  mutex_.lock();
  if (!end_of_input_.has_value()) end_of_input_ = absl::OkStatus();
  ServeReaderAndUnlock();
}

size_t Stream::TakeWindow() {
  const MutexLock lock(mutex_);
  if (!owes_window()) return 0;
  window_scheduled_ = false;
  received_ -= consumed_;
  return std::exchange(consumed_, 0);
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
  if (account_ != nullptr) DARPC_RETURN_IF_ERROR(account_->CheckShare(size));
  lock.Unlock();
  MessageBuffer bytes;
  DARPC_RETURN_IF_ERROR(SerializeInto(bytes, message, size));

  lock.Lock();
  DARPC_RETURN_IF_ERROR(why_not_writing_);
  const bool was_full = full();
  unread_ += CostOf(bytes);
  outbox_.push_back({.message = std::move(bytes), .charge = {account_, size + kCostOfMessage}});
  const bool filled = !was_full && full();
  changes_ += filled ? 1 : 0;
  const bool schedule = !std::exchange(send_scheduled_, true);
  lock.Unlock();
  if (schedule) NotifyTransport();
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
  if (schedule) NotifyTransport();
  return drained;
}

Future<> Stream::AddWaiter(Waiters& waiters) {
  std::erase_if(waiters, [](const auto& waiter) { return waiter->done(); });
  Cell<void>& waiter = *waiters.emplace_back(std::make_shared<Cell<void>>());
  waiter.BelongTo(loop_);
  return Future<>(waiter.MakeHandle());
}

absl::Status Stream::OnWindow(uint64_t cost) {
  MutexLock lock(mutex_);
  if (cost > unread_) return ProtocolError("a stream's reader has read more than was written");
  const bool was_full = full();
  unread_ -= cost;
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

void Stream::NotifyTransport() {
  loop_->Run([self = shared_from_this()] {
    if (self->transport_ != nullptr) self->transport_->OnStreamReady();
  });
}

Stream::Output Stream::TakeOutput() {
  mutex_.lock();
  if (outbox_.empty()) {
    send_scheduled_ = false;
    const Writing writing = writing_;
    if (writing == Writing::kOpen || writing == Writing::kOver) {
      mutex_.unlock();
      return {};
    }
    StopWritingAndUnlock(absl::OkStatus());
    return {.half_close = writing == Writing::kHalfClosing};
  }
  AccountedMessage next = std::move(outbox_.front());
  outbox_.pop_front();
  mutex_.unlock();

  const size_t size = next.message.bytes().size();
  if (size <= endpoint_->max_message_size()) return {std::move(next)};
  // The message was written before the limit was agreed.
  Fail(TooLarge("a message", size, endpoint_->max_message_size()));
  return {};
}

// Beginning and ending.

void Stream::Attach(StreamTransport& transport, const EndpointBase& endpoint,
                    OnFailure on_failure) {
  transport_ = &transport;
  endpoint_ = &endpoint;
  on_failure_ = std::move(on_failure);
  const MutexLock lock(mutex_);
  max_message_size_ = endpoint.max_message_size();
  account_ = endpoint.account();
  if (send_scheduled_) transport.OnStreamReady();
}

void Stream::Detach() {
  transport_ = nullptr;
  endpoint_ = nullptr;
  on_failure_ = nullptr;
}

void Stream::Fail(const absl::Status& why) {
  if (endpoint_ == nullptr) return;
  End(why);
  loop_->Schedule([self = shared_from_this(), why] {
    const Loop::Hold hold(*self->loop_);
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
