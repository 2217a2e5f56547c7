#include "darpc/metadata.h"

#include <cstdint>
#include <utility>

#include "src/base/bytes.h"
#include "src/base/metadata.h"

namespace darpc {
namespace {

using internal::AsBytes;
using internal::ByteReader;

// An entry is the lengths of its key and its value, and then both.
constexpr size_t kLengthsSize = 2 * sizeof(uint32_t);

}  // namespace

Metadata::Entry Metadata::Iterator::operator*() const {
  uint32_t key_size = 0;
  uint32_t value_size = 0;
  static_cast<void>(ByteReader({at_, kLengthsSize}).Get(key_size, value_size));
  const std::string_view both =
      internal::AsText({at_ + kLengthsSize, size_t{key_size} + value_size});
  return {both.substr(0, key_size), both.substr(key_size)};
}

Metadata::Iterator& Metadata::Iterator::operator++() {
  const Entry entry = **this;
  at_ += kLengthsSize + entry.key.size() + entry.value.size();
  return *this;
}

Metadata::Iterator Metadata::Iterator::operator++(int) {
  const Iterator before = *this;
  ++*this;
  return before;
}

Metadata::Metadata(std::initializer_list<Entry> entries) {
  for (const Entry& entry : entries) Add(entry.key, entry.value);
}

void Metadata::Add(std::string_view key, std::string_view value) {
  // The key or the value may point into this Metadata, so the old bytes outlive the copy.
  std::vector<std::byte> old;
  const size_t start = encoded_.size();
  const size_t end = start + kLengthsSize + key.size() + value.size();
  if (end > encoded_.capacity()) {
    old.swap(encoded_);
    encoded_.reserve(std::max(end, 2 * start));
    encoded_.assign(old.begin(), old.end());
  }
  encoded_.resize(end);
  internal::ByteWriter(&encoded_[start])
      .Put(static_cast<uint32_t>(key.size()))
      .Put(static_cast<uint32_t>(value.size()))
      .Put(AsBytes(key))
      .Put(AsBytes(value));
}

std::optional<std::string_view> Metadata::Find(std::string_view key) const {
  for (const Entry entry : *this) {
    if (entry.key == key) return entry.value;
  }
  return std::nullopt;
}

std::optional<Metadata> internal::DecodeMetadata(std::vector<std::byte> encoded) {
  for (ByteReader reader(encoded); !reader.rest().empty();) {
    uint32_t key_size = 0;
    uint32_t value_size = 0;
    Bytes skipped;
    if (!reader.Get(key_size, value_size) || !reader.Take(key_size, skipped) ||
        !reader.Take(value_size, skipped)) {
      return std::nullopt;
    }
  }
  Metadata metadata;
  PrivateAccess::EncodingOf(metadata) = std::move(encoded);
  return metadata;
}

}  // namespace darpc
