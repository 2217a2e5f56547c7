// These classes are the ends of a streaming call. A handler gets a Reader, a Writer or both, which
// live until it answers. A stub returns one of the Client classes. One thread at a time may read,
// and one thread at a time may write. Messages keep their order.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "darpc/future.h"
#include "darpc/internal/untyped_stream.h"
#include "darpc/promise.h"

namespace darpc {

// The receiving end.
template <typename T>
class Reader {
 public:
  // Returns the next message, or nothing once the other side has finished without error. If the
  // call fails, the error follows the messages that had arrived. Only one Read may be pending.
  // Cancelling it before it is ready loses no message.
  Future<std::optional<T>> Read() {
    const auto read = std::make_shared<internal::TypedRead<T>>();
    Future<std::optional<T>> future(read->MakeHandle());
    stream_->Read(read);
    return future;
  }

  // Only generated code calls this.
  explicit Reader(std::shared_ptr<internal::UntypedStream> stream) : stream_(std::move(stream)) {}

 private:
  std::shared_ptr<internal::UntypedStream> stream_;
};

// The sending end. A stream is full while the other side has 256 KiB or more of it left to read.
template <typename T>
class Writer {
 public:
  // Sends `message`, which may then be destroyed, and completes when there is room for another. So
  // a writer that waits for each Write never finds the stream full. Dropping the future does not
  // withdraw the message.
  Future<> Write(const T& message) {
    absl::Status status = TryWrite(message);
    return status.ok() ? stream_->WhenWritable() : ReadyFuture(std::move(status));
  }

  // Sends without waiting. On a full stream it sends nothing and returns RESOURCE_EXHAUSTED.
  absl::Status TryWrite(const T& message) { return stream_->TryWrite(message); }

  // Returns false while the stream is full. Once the call has ended it is true, and writes fail.
  bool writable() const { return stream_->writable(); }

  // Runs `callback` for each later change of `writable()`, in order, on the thread that polls the
  // connection. The callback must not block. It is destroyed when the handler answers, or with the
  // client's stream.
  void OnWritableChange(std::function<void(bool writable)> callback) {
    stream_->OnWritableChange(std::move(callback));
  }

  // Only generated code calls this.
  explicit Writer(std::shared_ptr<internal::UntypedStream> stream) : stream_(std::move(stream)) {}

 private:
  std::shared_ptr<internal::UntypedStream> stream_;
};

// The base of a client's streams. It is move-only. Dropping it before `Finish` cancels the call.
template <typename Outcome>
class ClientStream {
 public:
  ClientStream(ClientStream&&) noexcept = default;
  ClientStream& operator=(ClientStream&& other) noexcept {
    ClientStream taken(std::move(other));
    std::swap(call_, taken.call_);
    return *this;
  }
  ~ClientStream() {
    if (call_.stream != nullptr) call_.stream->OnWritableChange(nullptr);
  }

  // Closes the writes, discards all unread and later messages, and returns the handler's answer.
  // Call it only once.
  Future<Outcome> Finish() {
    static_cast<void>(CloseWrites());
    call_.stream->DiscardReads();
    return Future<Outcome>(std::move(call_.call));
  }

  // Ends the call with CANCELLED, unless it ends first or `Finish` has been called.
  void Cancel() {
    if (call_.call) call_.call->Cancel();
  }

 protected:
  explicit ClientStream(internal::StreamingCall call) : call_(std::move(call)) {}

  // Half-closes the stream: the handler reads what was written, and then the end of the stream. The
  // future completes when all of that has been sent. Dropping the future does not stop the close.
  Future<> CloseWrites() { return call_.stream->CloseWrites(); }

 private:
  internal::StreamingCall call_;
};

// A stub returns this for `rpc Method(Request) returns (stream Reply)`.
template <typename Reply>
class [[nodiscard]] ClientReader : public Reader<Reply>, public ClientStream<void> {
 public:
  explicit ClientReader(internal::StreamingCall call)
      : Reader<Reply>(call.stream), ClientStream(std::move(call)) {}
};

// A stub returns this for `rpc Method(stream Request) returns (Reply)`.
template <typename Request, typename Reply>
class [[nodiscard]] ClientWriter : public Writer<Request>, public ClientStream<Reply> {
 public:
  explicit ClientWriter(internal::StreamingCall call)
      : Writer<Request>(call.stream), ClientStream<Reply>(std::move(call)) {}

  using ClientStream<Reply>::CloseWrites;
};

// A stub returns this for `rpc Method(stream Request) returns (stream Reply)`.
template <typename Request, typename Reply>
class [[nodiscard]] ClientReaderWriter : public Reader<Reply>,
                                         public Writer<Request>,
                                         public ClientStream<void> {
 public:
  explicit ClientReaderWriter(internal::StreamingCall call)
      : Reader<Reply>(call.stream), Writer<Request>(call.stream), ClientStream(std::move(call)) {}

  using ClientStream::CloseWrites;
};

}  // namespace darpc
