#pragma once

#include <utility>

namespace darpc::internal {

// A base class that lets an object be in one List at a time. Its destructor leaves the list.
class ListNode {
 public:
  ListNode() = default;
  ListNode(const ListNode&) = delete;
  ListNode& operator=(const ListNode&) = delete;
  ~ListNode() { Unlink(); }

  bool linked() const { return next_ != this; }

  void Unlink() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }

 private:
  template <typename>
  friend class List;

  void LinkBefore(ListNode& other) {
    previous_ = std::exchange(other.previous_, this);
    previous_->next_ = this;
    next_ = &other;
  }

  ListNode* previous_ = this;
  ListNode* next_ = this;
};

// An intrusive list of objects derived from ListNode. It owns nothing and never allocates.
template <typename T>
class List {
 public:
  bool empty() const { return !head_.linked(); }
  T& front() { return static_cast<T&>(*head_.next_); }

  // The item must not be in a list.
  void PushBack(T& item) { static_cast<ListNode&>(item).LinkBefore(head_); }
  void PushFront(T& item) { static_cast<ListNode&>(item).LinkBefore(*head_.next_); }

  T& PopFront() {
    T& item = front();
    head_.next_->Unlink();
    return item;
  }

  // `visit` may unlink or destroy the item that it is given, but no other.
  template <typename Visit>
  void ForEach(Visit visit) {
    for (ListNode* node = head_.next_; node != &head_;) {
      visit(static_cast<T&>(*std::exchange(node, node->next_)));
    }
  }

  // Visits the items from the back, for as long as `visit` returns true.
  template <typename Visit>
  void ForEachFromBack(Visit visit) {
    for (ListNode* node = head_.previous_; node != &head_ && visit(static_cast<T&>(*node));)
      node = node->previous_;
  }

 private:
  ListNode head_;
};

}  // namespace darpc::internal
