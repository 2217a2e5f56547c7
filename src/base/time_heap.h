#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "src/base/clock.h"

namespace darpc::internal {

// A base class that lets an object be in one TimeHeap at a time. It must leave before it is
// destroyed.
class TimeHeapNode {
 public:
  TimeHeapNode() = default;
  TimeHeapNode(const TimeHeapNode&) = delete;
  TimeHeapNode& operator=(const TimeHeapNode&) = delete;

  bool in_heap() const { return position_ != kOutside; }

  // The key stays after the object has left its TimeHeap.
  TimePoint key() const { return key_; }

 private:
  template <typename>
  friend class TimeHeap;

  static constexpr size_t kOutside = SIZE_MAX;

  size_t position_ = kOutside;
  TimePoint key_;
};

// An intrusive priority queue of objects derived from TimeHeapNode, with the earliest key on top.
// It owns nothing, and allocates only to grow.
template <typename T>
class TimeHeap {
 public:
  bool empty() const { return nodes_.empty(); }
  size_t size() const { return nodes_.size(); }
  T& top() const { return static_cast<T&>(*nodes_.front()); }

  void Push(TimeHeapNode& node, TimePoint key) {
    node.key_ = key;
    node.position_ = nodes_.size();
    nodes_.push_back(&node);
    if (node.position_ > 0) Sift(node, node.position_);
  }

  void Remove(TimeHeapNode& node) {
    TimeHeapNode& last = *nodes_.back();
    nodes_.pop_back();
    if (&last != &node) Sift(last, node.position_);
    node.position_ = TimeHeapNode::kOutside;
  }

  // The node need not be in the TimeHeap.
  void SetKey(TimeHeapNode& node, TimePoint key) {
    node.key_ = key;
    if (node.in_heap()) Sift(node, node.position_);
  }

 private:
  // Puts `node` where it belongs, starting from the vacant `position`.
  [[gnu::noinline]] void Sift(TimeHeapNode& node, size_t position) {
    const auto fill_from = [&](size_t other) {
      nodes_[position] = nodes_[other];
      nodes_[position]->position_ = position;
      position = other;
    };
    while (position > 0 && node.key_ < nodes_[(position - 1) / 2]->key_) {
      fill_from((position - 1) / 2);
    }
    for (size_t child = 2 * position + 1; child < size(); child = 2 * position + 1) {
      if (child + 1 < size() && nodes_[child + 1]->key_ < nodes_[child]->key_) ++child;
      if (node.key_ <= nodes_[child]->key_) break;
      fill_from(child);
    }
    nodes_[position] = &node;
    node.position_ = position;
  }

  std::vector<TimeHeapNode*> nodes_;
};

}  // namespace darpc::internal
