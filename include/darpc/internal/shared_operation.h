// The Operations that are not calls. Not for applications.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "darpc/internal/operation.h"

namespace darpc::internal {

// An Operation that any thread may finish. It lives in a shared_ptr.
class SharedOperation : public Operation, public std::enable_shared_from_this<SharedOperation> {
 public:
  virtual ~SharedOperation() = default;

  // Once.
  Handle MakeHandle();

  bool Wait(absl::Duration timeout) override;
  void Watch(std::shared_ptr<Watcher> watcher) override;

  // From any thread: it gets on only while `loop` is polled.
  void Need(const std::shared_ptr<Loop>& loop);

  // The same, for a Loop that may be shared: its BackupPoller then polls it at once for a callback
  // or a coroutine. Once, before the Handle is given out.
  void BelongTo(const std::shared_ptr<Loop>& loop);

 protected:
  SharedOperation() : Operation(Kind::kShared) {}

  void Drop() override;
  void AwaitCallback() override;

  // True for one caller alone, who then stores the outcome and publishes it.
  bool Claim() { return !claimed_.exchange(true, std::memory_order_acq_rel); }
  void Publish();

 private:
  void Urge();

  std::atomic<bool> claimed_ = false;
  std::shared_ptr<SharedOperation> handle_share_;

  std::mutex mutex_;
  std::shared_ptr<Watcher> watcher_;
  bool has_callback_ = false;
  std::vector<std::shared_ptr<Loop>> needs_;
  std::shared_ptr<Loop> shared_loop_;
  bool urging_ = false;
};

// One with an outcome for a `Future<T>`.
template <typename T>
class Source : public SharedOperation {
 public:
  // Once, when it is done.
  virtual Result<T> Take() = 0;
};

absl::Status CancelledByOwner();

// For a catch block: logs that `who` threw, and says so in a status without the exception's text.
absl::Status ExceptionStatus(std::string_view who);

// One that keeps the first outcome that it is given.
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
  // For the one who has claimed it.
  void Fill(Result<T> result) {
    result_ = std::move(result);
    this->Publish();
  }

 private:
  Result<T> result_;
};

}  // namespace darpc::internal
