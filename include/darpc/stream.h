// The ends of a streaming call. A handler gets a Reader, a Writer or both, which live until it
// answers; a stub returns one of the Client classes. Reading and writing may each be done from any
// one thread at a time. Messages keep their order.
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
  // The next message, or none once the other side has finished well. If the call fails, its error
  // follows the messages that had arrived. One Read at a time; cancelling it before it is ready
  // loses nothing.
  Future<std::optional<T>> Read() {
    const auto read = std::make_shared<internal::TypedRead<T>>();
    Future<std::optional<T>> future(read->MakeHandle());
    stream_->Read(read);
    return future;
  }

  // For generated code.
  explicit Reader(std::shared_ptr<internal::UntypedStream> stream) : stream_(std::move(stream)) {}

 private:
  std::shared_ptr<internal::UntypedStream> stream_;
};

// The sending end. A stream is full while 256 KiB or more of its messages have not been read by the
// other side.
template <typename T>
class Writer {
 public:
  // Sends `message`, which may then be destroyed, and completes when there is room for another. So
  // a writer that waits for each never finds the stream full. Dropping the future unsends nothing.
  Future<> Write(const T& message) {
    absl::Status status = TryWrite(message);
    return status.ok() ? stream_->WhenWritable() : ReadyFuture(std::move(status));
  }

  // The same without the wait. On a full stream it sends nothing, and gives RESOURCE_EXHAUSTED.
  absl::Status TryWrite(const T& message) { return stream_->TryWrite(message); }

  // False while the stream is full. Once the call has ended it is true, and a write tells why.
  bool writable() const { return stream_->writable(); }

  // Has `callback` told of each later change of `writable()`, in order, on the thread that polls
  // for the connection. It must not block. It is dropped when the handler answers, or with the
  // client's stream.
  void OnWritableChange(std::function<void(bool writable)> callback) {
    stream_->OnWritableChange(std::move(callback));
  }

  // For generated code.
  explicit Writer(std::shared_ptr<internal::UntypedStream> stream) : stream_(std::move(stream)) {}

 private:
  std::shared_ptr<internal::UntypedStream> stream_;
};

// What a client's streams have in common. Move-only. Dropping one before `Finish` cancels its call.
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

  // Ends the writes, discards what is unread or yet to come, and gives the handler's answer. Once.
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

  // Half-closes: the handler reads what was written, and then the end. It completes when all of
  // that has been sent. Dropping the future does not stop it.
  Future<> CloseWrites() { return call_.stream->CloseWrites(); }

 private:
  internal::StreamingCall call_;
};

// For `rpc Method(Request) returns (stream Reply)`.
template <typename Reply>
class [[nodiscard]] ClientReader : public Reader<Reply>, public ClientStream<void> {
 public:
  explicit ClientReader(internal::StreamingCall call)
      : Reader<Reply>(call.stream), ClientStream(std::move(call)) {}
};

// For `rpc Method(stream Request) returns (Reply)`.
template <typename Request, typename Reply>
class [[nodiscard]] ClientWriter : public Writer<Request>, public ClientStream<Reply> {
 public:
  explicit ClientWriter(internal::StreamingCall call)
      : Writer<Request>(call.stream), ClientStream<Reply>(std::move(call)) {}

  using ClientStream<Reply>::CloseWrites;
};

// For `rpc Method(stream Request) returns (stream Reply)`.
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
