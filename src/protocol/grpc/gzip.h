// Compresses and inflates single messages.
#pragma once

#include <zlib.h>

#include <cstddef>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "darpc/internal/message_buffer.h"
#include "src/base/bytes.h"

namespace darpc::internal {

// Returns nothing if compression is not worth its time for this message.
std::optional<MessageBuffer> TryGzip(Bytes message);

// Inflates one gzip member, a piece at a time. `compressed` must outlive it.
class Inflater {
 public:
  explicit Inflater(Bytes compressed);
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  // The member's trailer claims this size. `Next` gives no more, and fails if there is less.
  size_t size() const { return size_; }
  bool done() const { return missing_ == 0; }

  // Returns the next bytes, which lie in `room`. It returns the last of them only if the checksum
  // is right.
  absl::StatusOr<Bytes> Next(std::span<std::byte> room);

 private:
  z_stream stream_ = {};
  const bool started_;
  size_t size_ = 0;
  size_t missing_ = 0;
};

}  // namespace darpc::internal
