#include "src/transport/verbs/one_sided_queue.h"

#include "src/base/errors.h"
#include "src/base/segment.h"

namespace darpc::internal::verbs {
namespace {

// mlx5 cannot bind a larger window.
constexpr size_t kMaxWindowSize = size_t{1} << 31;

// A confirmed write takes this many work requests, and no job takes more.
constexpr size_t kEntriesPerJob = 2;

uint64_t AddressOf(const Buffer& buffer) {
  return reinterpret_cast<uintptr_t>(buffer.bytes().data());
}

int RemoteAccess(Access access) {
  return (Allows(access, Access::kRead) ? IBV_ACCESS_REMOTE_READ : 0) |
         (Allows(access, Access::kWrite) ? IBV_ACCESS_REMOTE_WRITE : 0);
}

}  // namespace

OneSidedQueue::OneSidedQueue(Link& link, Connection& connection, LinkKey key,
                             RemoteKey peer_probe_source)
    : link_(link),
      connection_(connection),
      loop_(connection.cluster().loop()),
      key_(key),
      peer_probe_source_(peer_probe_source) {}

void OneSidedQueue::Start(Move move, absl::AnyInvocable<void(bool)> done) {
  Push(MoveJob{std::move(move), std::move(done)});
}

void OneSidedQueue::Open(Buffer buffer, Access access,
                         absl::AnyInvocable<void(std::optional<RemoteKey>)> opened) {
  Push(OpenJob{std::move(buffer), access, std::move(opened)});
}

void OneSidedQueue::Revoke(RemoteKey key, Released released, Closure revoked) {
  Push(RevokeJob{key.key, released, std::move(revoked)});
}

void OneSidedQueue::Push(Job job) {
  jobs_.push_back(std::move(job));
  StartJobs();
}

void OneSidedQueue::StartJobs() {
  while (!stopped_ && !waiting_ && !jobs_.empty() &&
         posted_.size() + kEntriesPerJob <= connection_.one_sided_entries()) {
    if (std::visit([this](auto& job) { return Begin(job); }, jobs_.front())) jobs_.pop_front();
  }
}

// Moving bytes.

bool OneSidedQueue::Begin(MoveJob& job) {
  Move& move = job.move;
  const std::optional<ibv_mr*> region = RegionOf(move.local);
  if (!region.has_value()) return false;
  if (*region == nullptr) {
    PostUnlessStopped(*loop_, weak_from_this(),
                      [done = std::move(job.done)]() mutable { done(false); });
    return true;
  }

  ibv_sge range = {AddressOf(move.local), static_cast<uint32_t>(move.local.size()),
                   (*region)->lkey};
  const bool write = move.direction == Direction::kWrite;
  ibv_send_wr request = OneSidedRequest(write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ, range,
                                        move.remote.address, move.remote.key);
  Closure finish = [local = std::move(move.local), done = std::move(job.done)]() mutable {
    local = {};
    done(true);
  };
  // A WRITE's completion says only that it has left, or reached the peer's device. A READ behind it
  // is answered after it has reached memory.
  if (write && move.confirm) {
    Post(request, [] {});
    range = connection_.domain().probe_target();
    request = OneSidedRequest(IBV_WR_RDMA_READ, range, peer_probe_source_.address,
                              peer_probe_source_.key);
  }
  Post(request, std::move(finish));
  return true;
}

// Returns nothing if the manager thread must first register the buffer, and null if that failed.
std::optional<ibv_mr*> OneSidedQueue::RegionOf(const Buffer& buffer) {
  Registry& registry = connection_.registry();
  const std::optional<ibv_mr*> region = registry.Find(*SegmentOf(buffer));
  if (region.has_value()) return region;
  RunOnManager([&registry, segment = PrivateAccess::OwnerOf(buffer)->segment] {
    registry.Add(*segment);
    return [] {};
  });
  return std::nullopt;
}

// Opening and revoking.

bool OneSidedQueue::Begin(OpenJob& job) {
  const bool by_window = keys() == Keys::kRevocable;
  const std::optional<ibv_mr*> region =
      by_window && job.buffer.size() > kMaxWindowSize ? nullptr : RegionOf(job.buffer);
  if (!region.has_value()) return false;
  std::optional<RemoteKey> key;
  if (*region != nullptr && by_window) {
    if (NeedsWindow()) return false;
    if (!spare_windows_.empty()) {
      Bind(job, **region);
      return true;
    }
  } else if (*region != nullptr) {
    key = {AddressOf(job.buffer), (*region)->rkey};
  }
  PostUnlessStopped(*loop_, weak_from_this(),
                    [opened = std::move(job.opened), key]() mutable { opened(key); });
  return true;
}

// Returns true if it has asked the manager thread for a window. After a refusal, the job gets none.
bool OneSidedQueue::NeedsWindow() {
  if (std::exchange(windows_refused_, false) || !spare_windows_.empty()) return false;
  RunOnManager([this, &connection = connection_] {
    return [this, window = connection.AddWindow()] {
      windows_refused_ = window == nullptr;
      if (window != nullptr) spare_windows_.push_back(window);
    };
  });
  return true;
}

void OneSidedQueue::Bind(OpenJob& job, ibv_mr& region) {
  ibv_mw* const window = spare_windows_.front();
  spare_windows_.pop_front();
  const RemoteKey key = {AddressOf(job.buffer), ibv_inc_rkey(window->rkey)};
  ibv_send_wr request = {};
  request.opcode = IBV_WR_BIND_MW;
  request.bind_mw = {
      window,
      key.key,
      {&region, key.address, job.buffer.size(), static_cast<unsigned>(RemoteAccess(job.access))}};
  bound_windows_.emplace(key.key, BoundWindow{std::move(job.buffer), window});
  Post(request, [opened = std::move(job.opened), key]() mutable { opened(key); });
  window->rkey = key.key;  // Providers read this field, but leave updating it to the caller.
}

bool OneSidedQueue::Begin(RevokeJob& job) {
  BoundWindow bound = std::move(bound_windows_.extract(job.key).mapped());
  ibv_mw* const window = bound.window;
  Closure finish = [this, window, released = job.released, buffer = std::move(bound.buffer),
                    revoked = std::move(job.revoked)]() mutable {
    // A window has only 256 keys, so it is never bound again if the peer may still use its key.
    if (released == Released::kYes) spare_windows_.push_back(window);
    buffer = {};
    revoked();
  };
  ibv_send_wr request = {};
  request.opcode = IBV_WR_LOCAL_INV;
  request.invalidate_rkey = job.key;
  Post(request, std::move(finish));
  return true;
}

// The device and the manager.

void OneSidedQueue::Post(ibv_send_wr request, Closure completed) {
  posted_.push_back(std::move(completed));
  if (stopped_) return;
  request.wr_id = WorkId::Pack(key_, WorkId::Op::kOneSided, 0);
  request.send_flags = IBV_SEND_SIGNALED;
  ibv_send_wr* refused = nullptr;
  if (const int error = ibv_post_send(&connection_.qp(), &request, &refused); error != 0) {
    link_.Close(SystemError("ibv_post_send failed", error));
  }
}

void OneSidedQueue::OnCompletion() {
  if (stopped_) return;  // After a failed post, this may not be the oldest request's completion.
  Closure completed = std::move(posted_.front());
  posted_.pop_front();
  completed();
  StartJobs();
}

// `work` may use the Connection, whose deletion is posted to the manager thread only after `Stop`.
void OneSidedQueue::RunOnManager(absl::AnyInvocable<Closure()> work) {
  waiting_ = true;
  ManagerThread::Get().Post(
      [this, loop = loop_, self = weak_from_this(), work = std::move(work)]() mutable {
        PostUnlessStopped(*loop, std::move(self),
                          [this, then = std::exchange(work, nullptr)()]() mutable {
                            then();
                            waiting_ = false;
                            StartJobs();
                          });
      });
}

void OneSidedQueue::PostUnlessStopped(LoopInterface& loop, std::weak_ptr<OneSidedQueue> self,
                                      Closure task) {
  loop.Post([self = std::move(self), task = std::move(task)]() mutable {
    if (const auto queue = self.lock(); queue != nullptr && !queue->stopped_) task();
  });
}

}  // namespace darpc::internal::verbs
