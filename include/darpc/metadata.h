#pragma once

#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <string_view>
#include <vector>

#include "darpc/internal/private_access.h"

namespace darpc {

// Keys and values that are sent with a request or an answer. Both may hold any bytes, and are
// compared exactly. Entries keep their order, and a key may occur more than once. A Metadata owns
// its bytes, and any number of threads may read it at once.
class Metadata {
 public:
  // A call ends with RESOURCE_EXHAUSTED if the `byte_size()` of its metadata exceeds this.
  static constexpr size_t kMaxBytes = 8192;

  // An Entry that a Metadata returns is valid until that Metadata changes.
  struct Entry {
    std::string_view key;
    std::string_view value;

    friend bool operator==(const Entry&, const Entry&) = default;
  };

  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = Entry;
    using difference_type = std::ptrdiff_t;
    using pointer = void;
    using reference = Entry;

    Iterator() = default;
    Entry operator*() const;
    Iterator& operator++();
    Iterator operator++(int);
    friend bool operator==(Iterator, Iterator) = default;

   private:
    friend class Metadata;

    explicit Iterator(const std::byte* at) : at_(at) {}

    const std::byte* at_ = nullptr;
  };
  using value_type = Entry;
  using const_iterator = Iterator;

  Metadata() = default;
  Metadata(std::initializer_list<Entry> entries);

  void Add(std::string_view key, std::string_view value);

  // Returns the first value of `key`.
  std::optional<std::string_view> Find(std::string_view key) const;

  Iterator begin() const { return Iterator(encoded_.data()); }
  Iterator end() const { return Iterator(encoded_.data() + encoded_.size()); }
  bool empty() const { return encoded_.empty(); }

  // Returns the size of all keys and values, plus 8 bytes for each entry.
  size_t byte_size() const { return encoded_.size(); }

  friend bool operator==(const Metadata&, const Metadata&) = default;

 private:
  friend struct internal::PrivateAccess;

  std::vector<std::byte> encoded_;
};

}  // namespace darpc
