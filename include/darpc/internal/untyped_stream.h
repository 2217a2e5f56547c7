// Reader and Writer reach a stream through these types. Not for applications.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "darpc/future.h"
#include "darpc/internal/message_buffer.h"

namespace darpc::internal {

// A read gives a message, nothing at the clean end of the stream, or an error.
using ReadResult = absl::StatusOr<std::optional<MessageBuffer>>;

// One `Read` that awaits its result. The thread whose `TryClaim` succeeds must call `Resolve`.
class PendingRead {
 public:
  virtual bool TryClaim() = 0;
  virtual void Resolve(ReadResult result) = 0;
  virtual SharedOperation& outcome() = 0;

 protected:
  ~PendingRead() = default;
};

absl::Status ParseStreamed(const MessageBuffer& bytes, Message& message);

// A PendingRead of a T. The message is parsed when it is taken, on the reader's thread.
template <typename T>
class TypedRead final : public Source<std::optional<T>>, public PendingRead {
 public:
  bool TryClaim() override { return this->Claim(); }

  void Resolve(ReadResult result) override {
    result_ = std::move(result);
    this->Publish();
  }

  SharedOperation& outcome() override { return *this; }

  void Cancel() override {
    if (TryClaim()) Resolve(CancelledByOwner());
  }

  Result<std::optional<T>> Take() override {
    if (!result_.ok()) return result_.status();
    std::optional<T> message;
    if (const std::optional<MessageBuffer>& bytes = *result_; bytes.has_value()) {
      if (absl::Status parsed = ParseStreamed(*bytes, message.emplace()); !parsed.ok()) {
        return parsed;
      }
    }
    return message;
  }

 private:
  ReadResult result_;
};

// A stream without its message types. Any thread may call it. darpc/stream.h describes the methods.
class UntypedStream {
 public:
  virtual void Read(std::shared_ptr<PendingRead> read) = 0;
  virtual void DiscardReads() = 0;
  virtual absl::Status TryWrite(const Message& message) = 0;
  virtual bool writable() const = 0;
  virtual Future<> WhenWritable() = 0;
  virtual void OnWritableChange(std::function<void(bool writable)> callback) = 0;
  virtual Future<> CloseWrites() = 0;

 protected:
  ~UntypedStream() = default;
};

struct StreamingCall {
  Handle call;
  std::shared_ptr<UntypedStream> stream;
};

}  // namespace darpc::internal
