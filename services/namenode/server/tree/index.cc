#include "services/namenode/server/tree/index.h"

#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/string_view.h"

namespace namenode {

Index::Place::Place(const Node* directory, std::string_view entry)
    : parent(directory),
      name(entry),
      hash(absl::HashOf(directory, absl::string_view(entry.data(), entry.size()))) {}

Node* Index::Find(const Node& parent, std::string_view name) const {
  const Place place(&parent, name);
  const Shard& shard = shards_[ShardOf(place)];
  shard.prefetch(place);  // The table's two cache misses then overlap.
  const auto found = shard.find(place);
  return found != shard.end() ? found->get() : nullptr;
}

void Index::Insert(std::unique_ptr<Node> node) {
  Shard& shard = shards_[ShardOf(Place(*node))];
  shard.insert(std::move(node));
  ++size_;
}

std::unique_ptr<Node> Index::Extract(const Node& node) {
  const Place place(node);
  Shard& shard = shards_[ShardOf(place)];
  --size_;
  return std::move(shard.extract(shard.find(place)).value());
}

Index::Scout::Scout(const Index& index, const Node& parent, std::string_view name) {
  const Place place(&parent, name);
  shard_ = &index.shards_[ShardOf(place)];
  hash_ = place.hash;
  shard_->prefetch(place);
}

const Node* Index::Scout::Guess() const {
  const Glance glance = {hash_};
  static_cast<void>(shard_->contains(glance));
  if (glance.first == nullptr) return nullptr;
  __builtin_prefetch(glance.first);
  __builtin_prefetch(&glance.first->reach);  // A node spans cache lines.
  return glance.first;
}

}  // namespace namenode
