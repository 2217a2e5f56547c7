#include "src/client/call.h"

#include "src/base/errors.h"
#include "src/client/call_pool.h"
#include "src/client/channel_core.h"

namespace darpc::internal {
namespace {

// Larger buffers are not worth keeping in the pool.
constexpr size_t kMaxKeptBuffer = 4096;

}  // namespace

void Call::Recycle() {
  // Last to go: it may be the channel's last reference.
  const std::shared_ptr<ChannelCore> released = std::move(channel);
  cancel_requested = cancelled_early = may_have_run = false;
  stage = Stage::kNew;
  times_lost = 0;
  heir_ = Heir::kHandle;
  if (message.capacity() > kMaxKeptBuffer) message = {};
  done.store(false, std::memory_order_relaxed);
  ReturnToCallPool(*this);
}

void Call::Complete(absl::Status outcome) {
  deadline_timer.Stop();
  stage = Stage::kDone;
  status = may_have_run ? MightHaveRun(std::move(outcome)) : std::move(outcome);
  const Heir heir = heir_;
  done.store(true, std::memory_order_release);  // From here a handle may recycle the call.
  if (heir == Heir::kCallback) {
    channel->loop().AddAwaited(-1);
    ScheduleCallback();
  } else if (heir == Heir::kNobody) {
    Recycle();
  }
}

void Call::Fail(const absl::Status& why) {
  const absl::Status named = Prefixed(method->name, why);
  Complete(stage == Stage::kSent ? named : NotRun(named));
}

void Call::Abandon() {
  if (stage == Stage::kDone) return Recycle();
  heir_ = Heir::kNobody;
  channel->Cancel(*this);
}

void Call::AwaitWithCallback() {
  if (stage == Stage::kDone) return ScheduleCallback();
  heir_ = Heir::kCallback;
  channel->loop().AddAwaited(1);
}

void Call::ScheduleCallback() {
  const auto run = [this] { std::exchange(callback, nullptr)(CallHandle(*this)); };
  // If the handler's Loop has shut down, the callback still has to run somewhere.
  const std::shared_ptr<Loop> other = std::move(callback_loop);
  if (other == nullptr || !other->Post([run] { Loop::Current()->Schedule(run); })) {
    channel->loop().Schedule(run);
  }
}

void Call::OnDeadline() { channel->Expire(*this); }

}  // namespace darpc::internal
