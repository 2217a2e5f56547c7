// The untyped part of a Future. Not for applications.
#pragma once

#include <atomic>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "darpc/internal/message.h"

namespace darpc::internal {

class Handle;
class Loop;

template <typename T>
using Result = std::conditional_t<std::is_void_v<T>, absl::Status, absl::StatusOr<T>>;

// The tag for StatusOr's in-place constructor. Debian 12's Abseil needs its own tag, which newer
// versions deprecate.
#if defined(ABSL_LTS_RELEASE_VERSION) && ABSL_LTS_RELEASE_VERSION < 20250500
inline constexpr auto kInPlace = absl::in_place;
#else
inline constexpr auto kInPlace = std::in_place;
#endif

// Observes an Operation without owning it. Its methods may be called on any thread and deep inside
// the library, so they must not run the application's code while that thread holds a Loop.
class Watcher {
 public:
  virtual void OnDone() = 0;

  // The Operation makes progress only while `loop` is polled. A Loop with a dedicated thread is
  // reported only to a Watcher that `polls`.
  virtual void OnNeed(const std::shared_ptr<Loop>& loop) = 0;

  // Whether the watching thread will poll, so that no backup poller has to wake up.
  virtual bool polls() const = 0;

  // Whether the calling thread is blocked until the Operation is done, directly or through others.
  virtual bool blocks_this_thread() const { return false; }

 protected:
  ~Watcher() = default;
};

// What a Future stands for: a call, a promise, a coroutine or the like. Any thread may call `done`.
// The other methods are for the owner of the Operation's one Handle.
class Operation {
 public:
  using Callback = absl::AnyInvocable<void(Handle)>;

  bool done() const { return done_.load(std::memory_order_acquire); }
  bool is_call() const { return kind_ == Kind::kCall; }

  // The name for an error message, which may be empty.
  virtual std::string_view name() const { return {}; }

  // Whether it depends on a Loop of the parent process, and so can never complete in a forked
  // child.
  virtual bool inherited() const { return false; }

  // Returns `done()`. It does not wait if this thread holds a Loop.
  virtual bool Wait(absl::Duration timeout) = 0;

  // The Operation is done soon afterwards, with CANCELLED or with its own outcome.
  virtual void Cancel() = 0;

  // Replaces the Watcher, or removes it if `watcher` is null. The earlier Watcher may still be
  // notified if the Operation is done by then.
  virtual void Watch(std::shared_ptr<Watcher> watcher) = 0;

 protected:
  enum class Kind : bool { kCall, kShared };

  explicit Operation(Kind kind) : kind_(kind) {}
  ~Operation() = default;

  // Each of these takes the Operation over from its Handle. `Drop` cancels and frees it, and
  // `AwaitCallback` calls `DispatchCallback` when it is done.
  virtual void Drop() = 0;
  virtual void AwaitCallback() = 0;

  void DispatchCallback();
  void set_done(bool done) { done_.store(done, std::memory_order_release); }

 private:
  friend class Handle;

  std::atomic<bool> done_ = false;
  const Kind kind_;
  Callback callback_;
  std::shared_ptr<Loop> callback_loop_;
};

// The Operation of a call. Calls are pooled and complete without a lock, which a SharedOperation
// cannot do, so they have a completion protocol of their own. docs/architecture.md has the cost.
class CallOperation : public Operation {
 public:
  // Takes the outcome of a call that is done, and frees the call. The reply stays serialised until
  // this parses it on the owner's thread, so no other thread ever touches the caller's messages.
  virtual absl::Status Finish(Message* reply) = 0;

 protected:
  CallOperation() : Operation(Kind::kCall) {}
  ~CallOperation() = default;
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

  // Waits until the outcome can be taken. If it returns false, `WhyNot` gives the reason.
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
