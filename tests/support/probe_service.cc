#include "tests/support/probe_service.h"

#include "gtest/gtest.h"
#include "tests/support/waiting.h"

namespace darpc::test {

Note Numbered(uint64_t number, std::string data) {
  Note note;
  note.set_number(number);
  note.set_data(std::move(data));
  return note;
}

void ProbeService::SetScript(Handler script) {
  const internal::MutexLock lock(mutex_);
  script_ = std::move(script);
}

size_t ProbeService::held() const {
  const internal::MutexLock lock(mutex_);
  return held_.size();
}

HeldCall ProbeService::TakeHeld() {
  if (!Eventually([this] { return held() > 0; })) {
    ADD_FAILURE() << "no call arrived to be held";
    return {};
  }
  const internal::MutexLock lock(mutex_);
  HeldCall call = std::move(held_.front());
  held_.pop_front();
  return call;
}

void ProbeService::StopHolding() {
  const internal::MutexLock lock(mutex_);
  holding_ = false;
  held_.clear();
}

absl::Status ProbeService::Echo(Context& /*context*/, const Note& request, Note& reply) {
  ++runs_;
  reply = request;
  return absl::OkStatus();
}

absl::Status ProbeService::Hold(Context& context, const Note& request, Note& reply) {
  ++runs_;
  reply = request;
  const auto told = std::make_shared<std::atomic<bool>>(false);
  context.OnCancel([this, told] {
    *told = true;
    if (!drop_when_cancelled_) return;
    const internal::MutexLock lock(mutex_);
    std::erase_if(held_, [&](const HeldCall& call) { return call.told_of_cancel == told; });
  });
  HeldCall call = {request.number(), &context, context.Defer(), told};
  const internal::MutexLock lock(mutex_);
  if (holding_) held_.push_back(std::move(call));
  return absl::OkStatus();
}

absl::Status ProbeService::HoldIdempotent(Context& context, const Note& request, Note& reply) {
  return Hold(context, request, reply);
}

absl::Status ProbeService::Script(Context& context, const Note& request, Note& reply) {
  ++runs_;
  internal::MutexLock lock(mutex_);
  const Handler script = script_;
  lock.Unlock();
  return script(context, request, reply);
}

}  // namespace darpc::test
