#include "services/namenode/server/tree/node_index.h"

#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/string_view.h"

namespace namenode {

NodeIndex::Key::Key(const Node* directory, std::string_view entry)
    : parent(directory),
      name(entry),
      hash(absl::HashOf(directory, absl::string_view(entry.data(), entry.size()))) {}

Node* NodeIndex::Find(const Node& parent, std::string_view name) const {
  const Key key(&parent, name);
  const Shard& shard = shards_[ShardOf(key)];
  shard.prefetch(key);  // The table's two cache misses then overlap.
  const auto found = shard.find(key);
  return found != shard.end() ? found->get() : nullptr;
}

void NodeIndex::Insert(std::unique_ptr<Node> node) {
  Shard& shard = shards_[ShardOf(Key(*node))];
  shard.insert(std::move(node));
  ++size_;
}

std::unique_ptr<Node> NodeIndex::Extract(const Node& node) {
  const Key key(node);
  Shard& shard = shards_[ShardOf(key)];
  const auto found = shard.find(key);
  // Abseil's `extract` does not compile with a polymorphic allocator.
  std::unique_ptr<Node> extracted = std::move(const_cast<std::unique_ptr<Node>&>(*found));
  shard.erase(found);
  --size_;
  return extracted;
}

NodeIndex::Prefetcher::Prefetcher(const NodeIndex& index, const Node& parent,
                                  std::string_view name) {
  const Key key(&parent, name);
  shard_ = &index.shards_[ShardOf(key)];
  hash_ = key.hash;
  shard_->prefetch(key);
}

const Node* NodeIndex::Prefetcher::Predict() const {
  const ProbeKey probe = {hash_};
  static_cast<void>(shard_->contains(probe));
  if (probe.first == nullptr) return nullptr;
  __builtin_prefetch(probe.first);
  __builtin_prefetch(&probe.first->max_suffix_length);  // A node spans cache lines.
  return probe.first;
}

}  // namespace namenode
