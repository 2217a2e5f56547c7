// The untyped core of futures. Not for applications.
#pragma once

#include <atomic>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace darpc::internal {

class Handle;
class Loop;

template <typename T>
using Result = std::conditional_t<std::is_void_v<T>, absl::Status, absl::StatusOr<T>>;

// The tag of StatusOr's constructor. Debian 12's Abseil has its own, and current ones deprecate
// that.
#if defined(ABSL_LTS_RELEASE_VERSION) && ABSL_LTS_RELEASE_VERSION < 20250500
inline constexpr auto kInPlace = absl::in_place;
#else
inline constexpr auto kInPlace = std::in_place;
#endif

// Waits for an Operation without owning it. It may be called on any thread and deep inside the
// library, so it runs none of the application's code while that thread holds a Loop.
class Watcher {
 public:
  virtual void OnDone() = 0;

  // The Operation gets on only while `loop` is polled. It need name no Loop that a thread keeps
  // for good, unless the Watcher `polls`.
  virtual void OnNeed(const std::shared_ptr<Loop>& loop) = 0;

  // Whether a thread will poll for it, so that none of the library's has to wake up.
  virtual bool polls() const = 0;

 protected:
  ~Watcher() = default;
};

// What a Future stands for: a call, a promise, a coroutine or the like. Apart from `done`, its
// methods are for the owner of its one Handle.
class Operation {
 public:
  using Callback = absl::AnyInvocable<void(Handle)>;

  bool done() const { return done_.load(std::memory_order_acquire); }
  bool is_call() const { return kind_ == Kind::kCall; }

  // For an error message. May be empty.
  virtual std::string_view name() const { return {}; }

  // Does not wait if this thread holds a Loop. Returns `done()`.
  virtual bool Wait(absl::Duration timeout) = 0;

  // It is done soon after, one way or the other.
  virtual void Cancel() = 0;

  // Tells `watcher`, if that is not null, in place of any other. One that has been replaced may
  // still be told if the Operation is done by then.
  virtual void Watch(std::shared_ptr<Watcher> watcher) = 0;

 protected:
  enum class Kind : bool { kCall, kShared };

  explicit Operation(Kind kind) : kind_(kind) {}
  ~Operation() = default;

  // Each takes it over from its Handle: to cancel and free it, or to `DispatchCallback` when done.
  virtual void Drop() = 0;
  virtual void AwaitCallback() = 0;

  void DispatchCallback();
  void set_done(bool done) { done_.store(done, std::memory_order_release); }

 private:
  friend class Handle;

  std::atomic<bool> done_ = false;
  const Kind kind_;
  Callback callback_;
  std::shared_ptr<Loop> home_;  // Where the callback runs.
};

// Owns an Operation, or is empty.
class Handle {
 public:
  Handle() = default;
  explicit Handle(Operation& operation) : operation_(&operation) {}
  Handle(Handle&& other) noexcept : operation_(other.Release()) {}
  Handle& operator=(Handle&& other) noexcept {
    Handle taken(std::move(other));
    std::swap(operation_, taken.operation_);
    return *this;
  }
  ~Handle() {
    if (operation_ != nullptr) operation_->Drop();
  }

  explicit operator bool() const { return operation_ != nullptr; }
  Operation& operator*() const { return *operation_; }
  Operation* operator->() const { return operation_; }
  Operation* Release() { return std::exchange(operation_, nullptr); }

  // Waits until the outcome can be taken. If that cannot be, `WhyNot` tells why.
  bool Await() const {
    return operation_ != nullptr &&
           (operation_->done() || operation_->Wait(absl::InfiniteDuration()));
  }
  absl::Status WhyNot() const;

  // Leaves this Handle empty, and gives `callback` the Operation back when it is done.
  void Then(Operation::Callback callback);

 private:
  Operation* operation_ = nullptr;
};

}  // namespace darpc::internal
