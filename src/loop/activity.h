#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

namespace darpc::internal {

// Records which of the application's code a core is running, so that another thread can name it
// when the core is stuck. It costs the core three plain stores, and reads no clock.
class Activity {
 public:
  static constexpr std::string_view kAcceptHook = "the accept hook";
  static constexpr std::string_view kOpenHook = "the open hook";
  static constexpr std::string_view kCloseHook = "the close hook";
  static constexpr std::string_view kContinuation = "a callback, coroutine or posted task";

  class Scope {
   public:
    // `name` has static storage.
    Scope(Activity& activity, const std::string_view& name) : activity_(activity) {
      activity.serial_.store(activity.serial() + 1, std::memory_order_relaxed);
      activity.name_.store(&name, std::memory_order_relaxed);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { activity_.name_.store(nullptr, std::memory_order_relaxed); }

   private:
    Activity& activity_;
  };

  // This changes with each Scope.
  uint64_t serial() const { return serial_.load(std::memory_order_relaxed); }

  // This is null outside a Scope.
  const std::string_view* name() const { return name_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> serial_ = 0;
  std::atomic<const std::string_view*> name_ = nullptr;
};

}  // namespace darpc::internal
