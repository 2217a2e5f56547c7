// How a coroutine waits for a Future. Not for applications.
#pragma once

#include <coroutine>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "darpc/future.h"
#include "darpc/internal/mutex.h"

namespace darpc::internal {

class CoroutineFlow;

// Separates the Batches that a thread has open from those that it opens later.
enum class BatchMark : uint64_t {};

// Suspends, resumes and stops one coroutine. It outlives the frame, because a wake-up may already
// be on its way when the coroutine is stopped.
class Coroutine : private Watcher {
 public:
  // `outcome` is the Operation that this is a part of.
  explicit Coroutine(SharedOperation& outcome);

  // Returns false if `awaited` is done already, so that the coroutine should go on.
  bool Suspend(std::coroutine_handle<> frame, Operation& awaited);

  // Any thread may call this. The frame is destroyed where it is suspended, or where it next
  // suspends.
  void Stop();

 protected:
  ~Coroutine() = default;

 private:
  enum class Phase { kRunning, kSuspended, kScheduled, kStopped };

  void OnDone() override;
  void OnNeed(const std::shared_ptr<Loop>& loop) override { outcome_.Need(loop); }
  bool polls() const override { return false; }
  bool blocks_this_thread() const override { return outcome_.IsAwaitedByThisThread(); }
  bool TryScheduleInFlow(Loop& loop);
  void Resume();
  std::shared_ptr<Coroutine> Share() { return {outcome_.shared_from_this(), this}; }

  SharedOperation& outcome_;
  BatchMark batches_;

  // These are null unless a handler has started it, directly or through other coroutines.
  std::shared_ptr<CoroutineFlow> flow_;
  const std::string_view* method_ = nullptr;

  Mutex mutex_;
  Phase phase_ ABSL_GUARDED_BY(mutex_) = Phase::kRunning;
  bool woken_ ABSL_GUARDED_BY(mutex_) = false;  // It was woken while it was still suspending.
  std::coroutine_handle<> frame_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<Loop> loop_ ABSL_GUARDED_BY(mutex_);  // Where it resumes, or null for anywhere.
};

// The promise type of a coroutine that ends in a `Future<T>`.
template <typename T>
class CoroutinePromise {
 public:
  CoroutinePromise() = default;
  CoroutinePromise(const CoroutinePromise&) = delete;
  CoroutinePromise& operator=(const CoroutinePromise&) = delete;

  // The outcome is set only here, when the coroutine's variables have been destroyed.
  ~CoroutinePromise() {
    state_->Set(ending_ == Ending::kReturned ? std::move(result_) : Result<T>(Failure()));
  }

  std::suspend_never initial_suspend() noexcept { return {}; }
  std::suspend_never final_suspend() noexcept {
    if (ending_ == Ending::kStopped) ending_ = Ending::kNoReturn;
    return {};
  }
  void return_value(Result<T> result) {
    result_ = std::move(result);
    ending_ = Ending::kReturned;
  }
  void unhandled_exception() { return_value(ExceptionStatus("a coroutine")); }

  Coroutine& coroutine() { return *state_; }

 protected:
  Handle MakeHandle() { return state_->MakeHandle(); }

 private:
  enum class Ending { kStopped, kReturned, kNoReturn };

  struct State final : Cell<T>, Coroutine {
    State() : Coroutine(static_cast<SharedOperation&>(*this)) {}
    void Cancel() override { Stop(); }
  };

  absl::Status Failure() const {
    return ending_ == Ending::kStopped ? CancelledByOwner()
                                       : absl::InternalError("a coroutine ended without co_return");
  }

  const std::shared_ptr<State> state_ = std::make_shared<State>();
  Result<T> result_;
  Ending ending_ = Ending::kStopped;
};

// Suspends a coroutine of another library. Its frame must not be destroyed while it waits.
void SuspendForeign(std::coroutine_handle<> frame, Handle& awaited);

template <typename T>
class Awaiter {
 public:
  explicit Awaiter(Future<T>& future) : future_(future) {}

  bool await_ready() const { return !future_.valid() || PrivateAccess::HandleOf(future_)->done(); }

  template <typename Promise>
  bool await_suspend(std::coroutine_handle<Promise> frame) {
    if constexpr (requires {
                    { frame.promise().coroutine() } -> std::same_as<Coroutine&>;
                  }) {
      return frame.promise().coroutine().Suspend(frame, *PrivateAccess::HandleOf(future_));
    } else {
      SuspendForeign(frame, PrivateAccess::HandleOf(future_));
      return true;
    }
  }

  [[nodiscard]] Result<T> await_resume() { return future_.Get(); }

 private:
  Future<T>& future_;
};

}  // namespace darpc::internal
