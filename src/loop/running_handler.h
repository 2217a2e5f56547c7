#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

namespace darpc::internal {

// Records which of the application's code a core is running, so that another thread can name it
// when the core is stuck. It costs the core three plain stores, and reads no clock.
class RunningHandler {
 public:
  static constexpr std::string_view kAcceptHook = "the accept hook";
  static constexpr std::string_view kOpenHook = "the open hook";
  static constexpr std::string_view kCloseHook = "the close hook";
  static constexpr std::string_view kContinuation = "a callback, coroutine or posted task";

  // `name` has static storage.
  void Enter(const std::string_view& name) {
    serial_.store(serial() + 1, std::memory_order_relaxed);
    name_.store(&name, std::memory_order_relaxed);
  }
  void Leave() { name_.store(nullptr, std::memory_order_relaxed); }

  // This changes with each `Enter`.
  uint64_t serial() const { return serial_.load(std::memory_order_relaxed); }

  // This is null while the library's own code runs.
  const std::string_view* name() const { return name_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> serial_ = 0;
  std::atomic<const std::string_view*> name_ = nullptr;
};

}  // namespace darpc::internal
