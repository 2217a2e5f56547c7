// These functions serialise and parse protobuf messages, for both clients and servers.
#pragma once

#include <google/protobuf/message_lite.h>

#include <cstddef>
#include <string>
#include <string_view>

#include <tuple>

#include "absl/status/status.h"
#include "darpc/internal/message.h"
#include "src/base/bytes.h"
#include "src/base/text.h"

namespace darpc::internal {

// `ByteSizeLong` must have been called since the message last changed.
inline void Serialize(const Message& message, std::byte* destination) {
  std::ignore = message.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(destination));
}

// This takes two steps, because protobuf's own check of required fields writes to stderr.
[[nodiscard]] inline bool Parse(Bytes bytes, Message& message) {
  return message.ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size())) &&
         message.IsInitialized();
}

inline std::string LacksFields(std::string_view what, const Message& message) {
  return Cat(what, " lacks required fields: ", message.InitializationErrorString());
}

// Explains why `Parse` failed.
inline std::string Unparsable(std::string_view what, const Message& message) {
  if (!message.IsInitialized()) return LacksFields(what, message);
  return Cat(what, " is not a valid ", message.GetTypeName(),
             ": do both sides have the same .proto, and is each string field UTF-8?");
}

inline absl::Status TooLarge(std::string_view what, size_t size, size_t limit) {
  return absl::ResourceExhaustedError(Cat(what, " is ", size, " bytes, and the limit is ", limit,
                                          "; raise max_message_size on both sides"));
}

}  // namespace darpc::internal
