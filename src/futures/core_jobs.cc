#include "darpc/core.h"

#include "src/loop/loop.h"

namespace darpc {
namespace {

using internal::Job;
using internal::Loop;

absl::Status Stopping() {
  return absl::UnavailableError("the core's server is stopping or has stopped");
}

// A Job that waits for its time. It belongs to the Loop's holder, and owns itself while it is set.
class DelayedJob final : public internal::ShutdownGate::Member,
                         public std::enable_shared_from_this<DelayedJob> {
 public:
  explicit DelayedJob(std::shared_ptr<Job> job) : job_(std::move(job)) {}

  void Set(Loop& loop, internal::TimePoint when) {
    const Loop::Hold hold(loop);
    if (!loop.gate().Enter(*this)) return job_->Fail(Stopping());
    self_ = shared_from_this();
    loop.SetTimer(timer_, when);
  }

  // This may destroy the object.
  void Clear() {
    timer_.Stop();
    Unlink();
    self_.reset();
  }

 private:
  void OnDue() {
    Loop::Current()->Schedule([job = job_] { job->Run([] {}); });
    Clear();
  }

  void OnShutdown() override {
    Loop::Current()->Schedule([job = job_] { job->Fail(Stopping()); });
    Clear();
  }

  const std::shared_ptr<Job> job_;
  std::shared_ptr<DelayedJob> self_;
  internal::Timer timer_{[this] { OnDue(); }};
};

}  // namespace

bool Core::IsCurrent() const { return always_current_ || loop_->IsHeldByThisThread(); }

bool Core::Post(absl::AnyInvocable<void()> work) const {
  if (!loop_->IsHeldByThisThread()) {
    return loop_->Post(
        [work = std::move(work)]() mutable { Loop::Current()->Schedule(std::move(work)); });
  }
  if (loop_->stopped()) return false;
  loop_->Schedule(std::move(work));
  return true;
}

void Core::Submit(const std::shared_ptr<Job>& job, absl::Duration delay) const {
  job->outcome().BelongTo(loop_);
  if (delay <= absl::ZeroDuration()) {
    if (!Post([job] { job->Run([] {}); })) job->Fail(Stopping());
    return;
  }

  const auto delayed = std::make_shared<DelayedJob>(job);
  job->on_cancel = [core = *this, weak = std::weak_ptr(delayed)] {
    core.Post([weak] {
      const Loop::Hold hold(*Loop::Current());
      if (const std::shared_ptr<DelayedJob> set = weak.lock()) set->Clear();
    });
  };
  const internal::TimePoint when = internal::After(loop_->clock().Now(), delay);
  if (!Post([delayed, when] { delayed->Set(*Loop::Current(), when); })) job->Fail(Stopping());
}

}  // namespace darpc
