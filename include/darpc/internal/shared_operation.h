// The Operations that are not calls. Not for applications.
#pragma once

#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include "darpc/internal/mutex.h"
#include "darpc/internal/operation.h"

namespace darpc::internal {

// An Operation that any thread may finish. It lives in a shared_ptr.
class SharedOperation : public Operation, public std::enable_shared_from_this<SharedOperation> {
 public:
  virtual ~SharedOperation() = default;

  // Call this once.
  Handle MakeHandle();

  bool inherited() const override;
  bool Wait(absl::Duration timeout) override;
  void Watch(std::shared_ptr<Watcher> watcher) override;

  // Says that the Operation makes progress only while `loop` is polled. Any thread may call this.
  void Need(const std::shared_ptr<Loop>& loop);

  // Says that `loop` will complete the Operation, and so must be kept running for a callback or a
  // coroutine. Call this once, before the Handle is given out.
  void BelongTo(const std::shared_ptr<Loop>& loop);

  // Any thread may call this.
  bool IsAwaitedByThisThread();

 protected:
  SharedOperation() : Operation(Kind::kShared) {}

  void Drop() override;
  void AwaitCallback() override;

  // Returns true to one caller only, who must then store the outcome and publish it.
  bool Claim() { return !claimed_.exchange(true, std::memory_order_acq_rel); }
  void Publish();

 private:
  // Returns whether the caller must add demand to `loop_`, once it has released the mutex.
  bool BeginDemand() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  std::atomic<bool> claimed_ = false;
  std::shared_ptr<SharedOperation> handle_share_;  // The reference that the Handle stands for.
  std::shared_ptr<Loop> loop_;                     // From `BelongTo`.

  Mutex mutex_;
  std::shared_ptr<Watcher> watcher_ ABSL_GUARDED_BY(mutex_);
  bool has_callback_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::shared_ptr<Loop>> needs_ ABSL_GUARDED_BY(mutex_);
  bool demands_ ABSL_GUARDED_BY(mutex_) = false;
};

// A SharedOperation with an outcome for a `Future<T>`.
template <typename T>
class Source : public SharedOperation {
 public:
  // Call this once, when the Operation is done.
  virtual Result<T> Take() = 0;
};

absl::Status CancelledByOwner();

// For a catch block: logs that `who` threw, and says so in a status without the exception's text.
absl::Status ExceptionStatus(std::string_view who);

// A Source that keeps the first outcome that it is given.
template <typename T>
class Cell : public Source<T> {
 public:
  bool Set(Result<T> result) {
    if (!this->Claim()) return false;
    Fill(std::move(result));
    return true;
  }

  void Cancel() override {
    if (this->Claim()) Fill(CancelledByOwner());
  }

  Result<T> Take() override { return std::move(result_); }

 protected:
  // For the caller whose `Claim` succeeded.
  void Fill(Result<T> result) {
    result_ = std::move(result);
    this->Publish();
  }

 private:
  Result<T> result_;
};

}  // namespace darpc::internal
