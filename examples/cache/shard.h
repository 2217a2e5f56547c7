#pragma once

#include <cstddef>
#include <list>
#include <string>
#include <unordered_map>
#include <utility>

#include "darpc/darpc.h"

namespace cache {

// The entries that one core owns. When it is full, it evicts those that were used longest ago.
class Shard {
 public:
  static constexpr size_t kCapacity = size_t{256} << 20;

  absl::StatusOr<darpc::Buffer> Get(const std::string& key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return absl::NotFoundError("the key has no value");
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->value;
  }

  // Overwriting or evicting the entry cancels `expiry`.
  void Put(const std::string& key, const darpc::Buffer& value, darpc::Future<> expiry) {
    Erase(key);
    entries_.push_front({key, value, std::move(expiry)});
    index_[key] = entries_.begin();
    bytes_ += entries_.front().size();
    while (bytes_ > kCapacity) Erase(entries_.back().key);
  }

  void Erase(const std::string& key) {
    const auto node = index_.extract(key);
    if (node.empty()) return;
    bytes_ -= node.mapped()->size();
    entries_.erase(node.mapped());
  }

 private:
  struct Entry {
    // A buffer from the pool takes at least a page.
    size_t size() const { return key.size() + value.size() + 4096; }

    std::string key;
    darpc::Buffer value;
    darpc::Future<> expiry;
  };

  std::list<Entry> entries_;  // The entry that was used last comes first.
  std::unordered_map<std::string, std::list<Entry>::iterator> index_;
  size_t bytes_ = 0;
};

}  // namespace cache
