#pragma once

#include <any>
#include <memory>
#include <utility>

namespace darpc {

// A place for one object of the application's, on a Connection or a Context. It belongs to the
// connection's core, and the object is destroyed after the close hook or the call's answer.
class StateHolder {
 public:
  // Replaces any other state.
  template <typename T, typename... Args>
  T& EmplaceState(Args&&... args) {
    return *state_.emplace<std::shared_ptr<T>>(std::make_shared<T>(std::forward<Args>(args)...));
  }

  // Null unless `EmplaceState<T>` made the state.
  template <typename T>
  T* state() const {
    const auto* held = std::any_cast<std::shared_ptr<T>>(&state_);
    return held != nullptr ? held->get() : nullptr;
  }

 protected:
  StateHolder() = default;
  ~StateHolder() = default;

  std::any& any_state() { return state_; }

 private:
  std::any state_;  // A shared_ptr, since std::any holds only what can be copied.
};

}  // namespace darpc
