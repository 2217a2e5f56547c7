#include "src/transport/tcp/cluster.h"

#include <sys/epoll.h>

#include <algorithm>
#include <cerrno>

#include "src/base/errors.h"
#include "src/transport/tcp/link.h"

namespace darpc::internal::tcp {
namespace {

// For this long after a slot, the Cluster polls its sockets in every round.
constexpr Duration kActivePeriod = std::chrono::milliseconds(1);

// Scans are at most this far apart, and then take about 1% of a spinning Loop's time. This is a
// time and not a count of rounds, since slow handlers can make a round arbitrarily long.
constexpr Duration kScanInterval = std::chrono::microseconds(25);

// A Link that has had all of the traffic this many times in a row is read without a scan.
constexpr int kStreakForDirectRead = 16;

constexpr int kMaxLinksPerScan = 64;

}  // namespace

// Polling.

int TcpCluster::Poll(int budget) {
  int events = PollSockets(budget);
  while (!closing_.empty()) events += Remove(closing_.PopFront());
  return events;
}

int TcpCluster::PollSockets(int budget) {
  const TimePoint now = SystemClock().Now();
  if (std::exchange(fresh_traffic_, false)) active_until_ = now + kActivePeriod;
  scanned_ = false;
  if (now < next_scan_) {
    if (now >= active_until_) return 0;
    if (streak_ == kStreakForDirectRead) return Read(*latest_);
  }
  scanned_ = true;
  next_scan_ = now + kScanInterval;
  return Scan(budget);
}

int TcpCluster::Scan(int budget) {
  std::array<epoll_event, kMaxLinksPerScan> ready;
  const int count = epoll_wait(fd(), ready.data(), std::min(budget, kMaxLinksPerScan), 0);
  int events = 0;
  for (const epoll_event& event : std::span(ready).first(std::max(count, 0))) {
    TcpLink& link = *static_cast<TcpLink*>(event.data.ptr);
    if ((event.events & EPOLLOUT) != 0) {
      link.OnWritable();
      ++events;
    }
    if (event.events != EPOLLOUT) events += Read(link);
  }
  return events;
}

int TcpCluster::Read(TcpLink& link) {
  const int slots = link.Deliver();
  if (slots > 0) NoteTraffic(link);
  return slots;
}

void TcpCluster::NoteTraffic(TcpLink& link) {
  streak_ =
      std::exchange(latest_, &link) == &link ? std::min(streak_ + 1, kStreakForDirectRead) : 0;
  fresh_traffic_ = true;
}

// An edge-triggered epoll does not report again what arrived before a round that skipped the scan.
bool TcpCluster::Arm() {
  next_scan_ = TimePoint::min();
  return scanned_ && closing_.empty();
}

// Membership.

absl::Status TcpCluster::Add(TcpLink& link) {
  DARPC_RETURN_IF_ERROR(AddUser());
  absl::Status status = Control(EPOLL_CTL_ADD, link, EPOLLIN);
  if (!status.ok()) RemoveUser();
  return status;
}

absl::Status TcpCluster::WatchForOutput(TcpLink& link, bool wanted) {
  return Control(EPOLL_CTL_MOD, link, wanted ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

void TcpCluster::RemoveLater(TcpLink& link) { closing_.PushBack(link); }

int TcpCluster::Remove(TcpLink& link) {
  const int slots = link.DeliverRest();
  Control(EPOLL_CTL_DEL, link, 0).IgnoreError();
  if (latest_ == &link) {
    latest_ = nullptr;
    streak_ = 0;
  }
  link.OnRemoved();
  RemoveUser();
  return slots + 1;
}

absl::Status TcpCluster::Control(int operation, TcpLink& link, uint32_t events) {
  epoll_event event = {.events = events, .data = {.ptr = &link}};
  if (epoll_ctl(fd(), operation, link.socket().get(), &event) == 0) return absl::OkStatus();
  return SystemError("cannot watch a socket", errno);
}

// Buffers.

std::unique_ptr<TcpCluster::SendBuffer> TcpCluster::TakeSendBuffer() {
  if (spare_.empty()) return std::make_unique_for_overwrite<SendBuffer>();
  std::unique_ptr<SendBuffer> buffer = std::move(spare_.back());
  spare_.pop_back();
  return buffer;
}

void TcpCluster::ReturnSendBuffer(std::unique_ptr<SendBuffer> buffer) {
  if (spare_.size() < kMaxLinksPerScan) spare_.push_back(std::move(buffer));
}

}  // namespace darpc::internal::tcp
