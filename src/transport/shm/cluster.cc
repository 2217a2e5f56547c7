#include "src/transport/shm/cluster.h"

#include <sys/epoll.h>

#include <algorithm>
#include <cerrno>
#include <span>

#include "src/base/errors.h"
#include "src/transport/shm/link.h"

namespace darpc::internal::shm {
namespace {

// A Link becomes idle after this many rounds without traffic.
constexpr int kActiveRounds = 256;

// Sweeping more Links than this after each time slice would cost more than a system call.
constexpr int kMostLinksForFullSweep = 128;

}  // namespace

// Most clients have one Link on a Loop, and that needs no turns and no sweep.
int ShmCluster::Poll(int budget) {
  if (sole_ == nullptr) return PollEach(budget);
  return sole_->HasArrival() ? sole_->Deliver(budget) : 0;
}

[[gnu::noinline]] int ShmCluster::PollEach(int budget) {
  if (armed_) HandleDoorbells();
  if (active_.size() < links_.size()) Sweep(next_sweep_);

  int events = 0;
  if (next_active_ >= active_.size()) next_active_ = 0;
  while (next_active_ < active_.size() &&
         events < budget) {  // An observer may activate other Links.
    ShmLink& link = *active_[next_active_];
    const int received = link.HasArrival() ? link.Deliver(budget) : 0;
    events += received;
    link.polling.had_traffic |= received > 0;
    link.polling.rounds_left = received > 0 ? kActiveRounds : link.polling.rounds_left - 1;
    if (link.polling.rounds_left > 0 && !link.closing()) {
      ++next_active_;
      continue;
    }
    events += MarkIdle(next_active_);
  }
  // A longer round has to sweep more of the idle Links.
  next_sweep_ = 1 + events;
  if (links_.size() == 1 && active_.size() == 1 && !armed_ && !active_.front()->closing())
    sole_ = active_.front();
  return events;
}

int ShmCluster::PollAll(int budget) {
  int events = Poll(budget);

  // NOLINTNEXTLINE(modernize-loop-convert): an observer may activate other Links.
  for (size_t i = 0; i < active_.size(); ++i) {
    if (active_[i]->HasArrival()) events += active_[i]->DeliverRest();
  }
  return events;
}

// Also removes the Link if it is closing, and returns the number of events that this caused.
[[gnu::noinline]] int ShmCluster::MarkIdle(size_t active_index) {
  ShmLink& link = *active_[active_index];
  const int received = link.closing() ? link.DeliverRest() : 0;
  link.polling.rounds_left = 0;
  active_[active_index] = active_.back();
  active_.pop_back();
  if (!link.closing()) return 0;
  Remove(link);
  return received + 1;
}

void ShmCluster::Sweep(int count) {
  for (size_t left = std::min<size_t>(count, links_.size()); left > 0; --left) {
    if (++sweep_position_ >= links_.size()) sweep_position_ = 0;
    ShmLink& link = *links_[sweep_position_];
    if (link.HasArrival()) MarkActive(link);
  }
}

void ShmCluster::RemoveLater(ShmLink& link) {
  sole_ = nullptr;
  Activate(link);
}

void ShmCluster::Activate(ShmLink& link) {
  if (std::exchange(link.polling.rounds_left, kActiveRounds) == 0) active_.push_back(&link);
  if (!std::exchange(link.polling.armed, false)) return;
  link.Unlink();
  disarmed_.PushBack(link);
  link.DisarmDoorbell();
}

void ShmCluster::ExpectIdleLinksToWake() {
  if (links_.size() <= kMostLinksForFullSweep) return Sweep(kMostLinksForFullSweep);
  if (active_.size() == links_.size()) return;
  disarmed_.ForEach([this](ShmLink& link) {
    if (link.polling.rounds_left > 0) return;
    link.polling.armed = true;
    link.ArmDoorbell();
    link.Unlink();
    if (link.HasArrival()) MarkActive(link);
  });
  armed_ = true;
}

bool ShmCluster::Arm() {
  sole_ = nullptr;
  if (std::ranges::any_of(active_, &ShmLink::closing)) return false;
  while (!disarmed_.empty()) {
    ShmLink& link = disarmed_.PopFront();
    if (std::exchange(link.polling.had_traffic, false)) armed_while_busy_.PushBack(link);
    link.polling.armed = true;
    link.ArmDoorbell();
    if (link.HasArrival()) {
      MarkActive(link);
      return false;
    }
  }
  for (ShmLink* link : active_) link->polling.rounds_left = 0;
  active_.clear();
  armed_ = true;
  return true;
}

[[gnu::noinline]] void ShmCluster::HandleDoorbells() {
  std::array<epoll_event, 64> events;
  const int count = epoll_wait(doorbells_.get(), events.data(), events.size(), 0);
  armed_ = std::cmp_equal(count, events.size());  // More may have rung.
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    ShmLink& link = *static_cast<ShmLink*>(event.data.ptr);
    MarkActive(link);
    link.HandleDoorbell();
  }
  // Otherwise each of those peers would now make a system call to ring its own doorbell.
  while (count > 0 && !armed_while_busy_.empty()) Activate(armed_while_busy_.front());
}

absl::Status ShmCluster::Add(ShmLink& link) {
  DARPC_RETURN_IF_ERROR(AddUser());
  epoll_event event = {.events = EPOLLIN, .data = {.ptr = &link}};
  if (epoll_ctl(doorbells_.get(), EPOLL_CTL_ADD, link.socket().get(), &event) != 0) {
    const int error = errno;
    RemoveUser();
    return SystemError("cannot watch a socket", error);
  }
  sole_ = nullptr;
  link.polling.index = links_.size();
  links_.push_back(&link);
  MarkActive(link);
  return absl::OkStatus();
}

void ShmCluster::Remove(ShmLink& link) {
  epoll_ctl(doorbells_.get(), EPOLL_CTL_DEL, link.socket().get(), nullptr);
  links_.back()->polling.index = link.polling.index;
  links_[link.polling.index] = links_.back();
  links_.pop_back();
  link.Unlink();
  link.OnRemoved();
  RemoveUser();
}

}  // namespace darpc::internal::shm
