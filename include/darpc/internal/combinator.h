// What WhenAll and WhenAny have in common. Not for applications.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "darpc/future.h"

namespace darpc::internal {

// Counts the Operations of a list as they finish. It starts to watch them only when somebody waits,
// and so can tell them whether that somebody polls.
class Tally {
 public:
  // Is done when `wanted` of the handles are. Empty ones do not count.
  Tally(SharedOperation& outcome, std::vector<Handle> handles, size_t wanted);

  void Watch(bool polls);
  void Cancel();

  // Gives the handles back, unwatched.
  std::vector<Handle> TakeHandles();

  // The index of the one that made the count full.
  size_t last() const { return last_; }

 protected:
  ~Tally() = default;
  virtual void OnFull() = 0;

 private:
  struct Member final : Watcher {
    void OnDone() override;
    void OnNeed(const std::shared_ptr<Loop>& loop) override { tally->outcome_.Need(loop); }
    bool polls() const override { return tally->polls_.load(std::memory_order_relaxed); }

    Tally* tally = nullptr;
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

// A future whose outcome `collect` makes of the handles and the index of the last that counted. It
// runs on the thread that takes the outcome.
template <typename T>
class Combinator final : public Source<T>, private Tally {
 public:
  using Collect = Result<T> (*)(std::vector<Handle> handles, size_t last);

  static Future<T> Start(std::vector<Handle> handles, size_t wanted, Collect collect) {
    return Future<T>(
        std::make_shared<Combinator>(std::move(handles), wanted, collect)->MakeHandle());
  }

  Combinator(std::vector<Handle> handles, size_t wanted, Collect collect)
      : Tally(*this, std::move(handles), wanted), collect_(collect) {}

  // The members first: once the watcher is told, the handles may be taken.
  void Watch(std::shared_ptr<Watcher> watcher) override {
    if (watcher != nullptr && !this->done()) Tally::Watch(watcher->polls());
    SharedOperation::Watch(std::move(watcher));
  }

  void Cancel() override { Tally::Cancel(); }
  Result<T> Take() override { return collect_(TakeHandles(), last()); }

 private:
  void AwaitCallback() override {
    if (!this->done()) Tally::Watch(/*polls=*/false);
    SharedOperation::AwaitCallback();
  }

  void Drop() override {
    TakeHandles();
    SharedOperation::Drop();
  }

  void OnFull() override {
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
