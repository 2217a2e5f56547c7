// Generated code describes a method to the library with these types. Not for applications.
#pragma once

#include <cstdint>
#include <string_view>

namespace darpc::internal {

// Names a method on the wire: the 64-bit FNV-1a hash of its full name.
enum class MethodId : uint64_t {};

constexpr MethodId HashMethodName(std::string_view name) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : name) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return MethodId{hash};
}

// Whether the .proto allows a second run, by `option idempotency_level`.
enum class Repeatable : bool { kNo, kYes };

// Which sides of a call send any number of messages.
enum class Streaming : uint8_t { kNone = 0, kClient = 1, kServer = 2, kBoth = kClient | kServer };

// A Method must have static storage, because calls keep a pointer to it.
struct Method {
  constexpr Method(std::string_view full_name, Repeatable may_repeat,
                   Streaming sides = Streaming::kNone)
      : name(full_name), id(HashMethodName(full_name)), repeatable(may_repeat), streaming(sides) {}

  std::string_view name;  // "package.Service/Method".
  MethodId id;
  Repeatable repeatable;
  Streaming streaming;
};

}  // namespace darpc::internal
