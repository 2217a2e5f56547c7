#pragma once

#include <any>
#include <memory>
#include <utility>
#include <vector>

namespace darpc {

// Holds the application's objects, one of each type, on a Connection or a Context. Use them only on
// the connection's core. They are destroyed after the close hook or the call's answer.
class StateHolder {
 public:
  // Constructs a T, which replaces any earlier T. Objects of other types are kept.
  template <typename T, typename... Args>
  T& EmplaceState(Args&&... args) {
    const auto made = std::make_shared<T>(std::forward<Args>(args)...);
    for (std::any& held : states_) {
      if (auto* earlier = std::any_cast<std::shared_ptr<T>>(&held)) return *(*earlier = made);
    }
    states_.emplace_back(made);
    return *made;
  }

  // Returns null unless `EmplaceState<T>` has been called.
  template <typename T>
  T* state() const {
    for (const std::any& held : states_) {
      if (const auto* found = std::any_cast<std::shared_ptr<T>>(&held)) return found->get();
    }
    return nullptr;
  }

 protected:
  StateHolder() = default;
  ~StateHolder() = default;

  std::vector<std::any>& states() { return states_; }

 private:
  // Each element holds a shared_ptr, because std::any holds only what can be copied.
  std::vector<std::any> states_;
};

}  // namespace darpc
