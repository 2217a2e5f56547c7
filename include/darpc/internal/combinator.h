// What WhenAll and WhenAny have in common. Not for applications.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "darpc/future.h"

namespace darpc::internal {

// Counts the Operations of a list as they complete. It starts to watch them only when somebody
// waits for the outcome, so that it can tell them whether the waiting thread polls.
class CompletionCounter {
 public:
  // Calls `OnEnoughDone` when `wanted` of the handles are done. Empty handles do not count.
  CompletionCounter(SharedOperation& outcome, std::vector<Handle> handles, size_t wanted);

  void Watch(bool polls);
  void Cancel();

  // Gives the handles back, unwatched.
  std::vector<Handle> TakeHandles();

  // The index of the handle that completed the count.
  size_t last() const { return last_; }

 protected:
  ~CompletionCounter() = default;
  virtual void OnEnoughDone() = 0;

 private:
  struct Member final : Watcher {
    void OnDone() override;
    void OnNeed(const std::shared_ptr<Loop>& loop) override { counter->outcome_.Need(loop); }
    bool polls() const override { return counter->polls_.load(std::memory_order_relaxed); }
    bool blocks_this_thread() const override { return counter->outcome_.IsAwaitedByThisThread(); }

    CompletionCounter* counter = nullptr;
    std::atomic<bool> counted = false;
  };

  SharedOperation& outcome_;
  std::vector<Handle> handles_;
  std::vector<Member> members_;
  const size_t wanted_;
  std::atomic<size_t> count_ = 0;
  std::atomic<bool> polls_ = false;
  size_t last_ = 0;
};

// The Operation of WhenAll and WhenAny. `collect` makes its outcome from the handles and the index
// of the last one that counted, on the thread that takes the outcome.
template <typename T>
class Combinator final : public Source<T>, private CompletionCounter {
 public:
  using Collect = Result<T> (*)(std::vector<Handle> handles, size_t last);

  static Future<T> Start(std::vector<Handle> handles, size_t wanted, Collect collect) {
    return Future<T>(
        std::make_shared<Combinator>(std::move(handles), wanted, collect)->MakeHandle());
  }

  Combinator(std::vector<Handle> handles, size_t wanted, Collect collect)
      : CompletionCounter(*this, std::move(handles), wanted), collect_(collect) {}

  // The members are watched first, since the handles may be taken as soon as `watcher` is notified.
  void Watch(std::shared_ptr<Watcher> watcher) override {
    if (watcher != nullptr && !this->done()) CompletionCounter::Watch(watcher->polls());
    SharedOperation::Watch(std::move(watcher));
  }

  void Cancel() override { CompletionCounter::Cancel(); }
  Result<T> Take() override { return collect_(TakeHandles(), last()); }

 private:
  void AwaitCallback() override {
    if (!this->done()) CompletionCounter::Watch(/*polls=*/false);
    SharedOperation::AwaitCallback();
  }

  void Drop() override {
    TakeHandles();
    SharedOperation::Drop();
  }

  void OnEnoughDone() override {
    if (this->Claim()) this->Publish();
  }

  const Collect collect_;
};

template <typename F>
std::vector<Handle> HandlesOf(std::vector<F>& futures) {
  std::vector<Handle> handles;
  handles.reserve(futures.size());
  for (F& future : futures) handles.push_back(std::move(PrivateAccess::HandleOf(future)));
  return handles;
}

size_t CountValid(const std::vector<Handle>& handles);

}  // namespace darpc::internal
