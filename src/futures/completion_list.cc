#include "darpc/internal/completion_list.h"

#include <atomic>

#include "src/futures/waiter.h"

namespace darpc::internal {

// The entries share ownership of the queue, since an entry may complete while the stream is
// destroyed.
class CompletionList::Queue : public std::enable_shared_from_this<Queue> {
 public:
  size_t size() const { return size_; }

  void Add(const std::shared_ptr<Entry>& entry) {
    entry->queue_ = shared_from_this();
    {
      const MutexLock lock(mutex_);
      entry->place_ = pending_.insert(pending_.end(), entry);
      ++size_;
    }
    if (!entry->handle) return OnDone(*entry);
    entry->handle->Watch(entry);
  }

  void OnDone(Entry& entry) {
    {
      const MutexLock lock(mutex_);
      if (closed_) return;
      finished_.splice(finished_.end(), pending_, entry.place_);
      any_finished_ = true;
    }
    waiter_.Wake();
  }

  void OnNeed(const std::shared_ptr<Loop>& loop) { waiter_.Need(loop); }

  std::shared_ptr<Entry> Take(std::optional<absl::Duration> timeout) {
    const TimePoint deadline =
        DeadlineIn(timeout.value_or(absl::InfiniteDuration()), SystemClock());
    const auto empty_for_good = [&] { return !timeout.has_value() && size_ == 0; };
    const auto can_return = [&] { return any_finished_ || empty_for_good(); };
    // Another thread may take what this one was woken for.
    while (any_finished_ || waiter_.Await(can_return, TimeUntil(deadline))) {
      if (std::shared_ptr<Entry> entry = Pop()) return entry;
      if (empty_for_good()) break;
    }
    return nullptr;
  }

  void Close() {
    MutexLock lock(mutex_);
    closed_ = true;
    std::list<std::shared_ptr<Entry>> entries = std::move(pending_);
    entries.splice(entries.end(), finished_);
    lock.Unlock();
    for (const std::shared_ptr<Entry>& entry : entries) entry->handle = {};
  }

 private:
  static absl::Duration TimeUntil(TimePoint deadline) {
    if (deadline == kNever) return absl::InfiniteDuration();
    if (deadline == TimePoint::min()) return absl::ZeroDuration();
    return absl::FromChrono(deadline - SystemClock().Now());
  }

  std::shared_ptr<Entry> Pop() {
    MutexLock lock(mutex_);
    if (finished_.empty()) return nullptr;
    std::shared_ptr<Entry> entry = std::move(finished_.front());
    finished_.pop_front();
    any_finished_ = !finished_.empty();
    const bool was_last = --size_ == 0;
    lock.Unlock();
    if (was_last) waiter_.Wake();
    return entry;
  }

  Waiter waiter_;
  Mutex mutex_;
  std::list<std::shared_ptr<Entry>> pending_ ABSL_GUARDED_BY(mutex_);
  std::list<std::shared_ptr<Entry>> finished_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::atomic<size_t> size_ = 0;
  std::atomic<bool> any_finished_ = false;
};

void CompletionList::Entry::OnDone() { queue_->OnDone(*this); }

void CompletionList::Entry::OnNeed(const std::shared_ptr<Loop>& loop) { queue_->OnNeed(loop); }

CompletionList::CompletionList() : queue_(std::make_shared<Queue>()) {}

CompletionList::~CompletionList() { queue_->Close(); }

void CompletionList::Add(const std::shared_ptr<Entry>& entry) { queue_->Add(entry); }

size_t CompletionList::size() const { return queue_->size(); }

std::shared_ptr<CompletionList::Entry> CompletionList::Take(std::optional<absl::Duration> timeout) {
  return queue_->Take(timeout);
}

}  // namespace darpc::internal
