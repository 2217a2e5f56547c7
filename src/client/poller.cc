#include "darpc/poller.h"

#include <atomic>

#include "src/base/errors.h"
#include "src/base/option_check.h"
#include "src/futures/open_batches.h"
#include "src/loop/passive_driver.h"

namespace darpc {

using internal::Loop;
using internal::PassiveDriver;

struct Poller::State {
  explicit State(std::shared_ptr<Loop> made) : loop(std::move(made)) {}

  const std::shared_ptr<Loop> loop;
  std::atomic<bool> watched = false;
};

absl::StatusOr<Poller> Poller::Create(const PollOptions& options) {
  DARPC_RETURN_IF_ERROR(internal::OptionCheck().All(options).status());
  absl::StatusOr<std::shared_ptr<Loop>> loop = PassiveDriver::CreateLoop(options);
  DARPC_RETURN_IF_ERROR(loop.status());
  return Poller(std::make_unique<State>(*std::move(loop)));
}

Poller::Poller(std::unique_ptr<State> state) : state_(std::move(state)) {}

Poller::Poller(Poller&& other) noexcept = default;

Poller& Poller::operator=(Poller&& other) noexcept {
  Poller taken(std::move(other));
  state_.swap(taken.state_);
  return *this;
}

Poller::~Poller() {
  if (state_ != nullptr) state_->loop->Submit([&loop = *state_->loop] { loop.Stop(); });
}

int Poller::fd() const {
  state_->watched.store(true, std::memory_order_relaxed);
  return PassiveDriver::Of(*state_->loop).fd();
}

bool Poller::Poll() const {
  internal::SendBatches();
  const std::shared_ptr<Loop> loop = state_->loop;  // A callback may destroy this Poller.
  return PassiveDriver::Of(*loop).PollOnce(state_->watched.load(std::memory_order_relaxed)) ==
         PassiveDriver::Polled::kWorked;
}

std::shared_ptr<Loop> Poller::loop() const { return state_->loop; }

}  // namespace darpc
