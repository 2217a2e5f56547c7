#pragma once

#include <memory>
#include <vector>

namespace darpc::internal {

// Finds shared objects again without keeping them alive. It is for a few objects and one thread.
template <typename T>
class WeakSet {
 public:
  // Returns the first living member that `matches`, or null.
  template <typename Predicate>
  std::shared_ptr<T> Find(Predicate matches) {
    std::erase_if(members_, [](const std::weak_ptr<T>& member) { return member.expired(); });
    for (const std::weak_ptr<T>& member : members_) {
      if (std::shared_ptr<T> alive = member.lock(); alive && matches(*alive)) return alive;
    }
    return nullptr;
  }

  template <typename Visit>
  void ForEach(Visit visit) {
    Find([&](T& member) {
      visit(member);
      return false;
    });
  }

  std::shared_ptr<T> Add(std::shared_ptr<T> member) {
    members_.push_back(member);
    return member;
  }

 private:
  std::vector<std::weak_ptr<T>> members_;
};

}  // namespace darpc::internal
