// These functions serialise and parse protobuf messages, for both clients and servers.
#pragma once

#include <google/protobuf/message_lite.h>

#include <cstddef>
#include <string>
#include <string_view>

#include <tuple>

#include "absl/status/status.h"
#include "darpc/internal/message.h"
#include "darpc/internal/message_buffer.h"
#include "src/base/bytes.h"
#include "src/base/errors.h"

namespace darpc::internal {

// `ByteSizeLong` must have been called since the message last changed.
inline void Serialize(const Message& message, std::byte* destination) {
  std::ignore = message.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(destination));
}

enum class Parsed { kOk, kInvalid, kOutOfMemory };

// This takes two steps, because protobuf's own check of required fields writes to stderr.
[[nodiscard]] inline Parsed Parse(Bytes bytes, Message& message) {
  try {
    const bool whole = message.ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size()));
    return whole && message.IsInitialized() ? Parsed::kOk : Parsed::kInvalid;
  } catch (const std::bad_alloc&) {
    return Parsed::kOutOfMemory;
  }
}

inline std::string LacksFields(std::string_view what, const Message& message) {
  return Cat(what, " lacks required fields: ", message.InitializationErrorString());
}

// Explains why `Parse` failed. An invalid message gets `code`.
inline absl::Status ParseError(Parsed failure, absl::StatusCode code, std::string_view what,
                               const Message& message) {
  if (failure == Parsed::kOutOfMemory) return OutOfMemory(Cat("parsing ", what));
  if (!message.IsInitialized()) return {code, LacksFields(what, message)};
  return {code, Cat(what, " is not a valid ", message.GetTypeName(),
                    ": do both sides have the same .proto, and is each string field UTF-8?")};
}

// Makes room for `size` bytes in `buffer`, and serialises `message` there.
inline absl::Status SerializeInto(MessageBuffer& buffer, const Message& message, size_t size) {
  return CatchOutOfMemory("serialising the message", [&] {
    Serialize(message, buffer.Reset(size));
    return absl::OkStatus();
  });
}

inline absl::Status TooLarge(std::string_view what, size_t size, size_t limit) {
  return absl::ResourceExhaustedError(Cat(what, " is ", size, " bytes, and the limit is ", limit,
                                          "; raise max_message_size on both sides"));
}

}  // namespace darpc::internal
