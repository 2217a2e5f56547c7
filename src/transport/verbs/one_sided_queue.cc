#include "src/transport/verbs/one_sided_queue.h"

#include <algorithm>

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/base/segment.h"

namespace darpc::internal::verbs {
namespace {

// mlx5 cannot bind a larger window.
constexpr size_t kMaxWindowSize = size_t{1} << 31;

// A confirmed write takes this many work requests, and no job takes more.
constexpr size_t kEntriesPerJob = 2;

// A large move is signalled by itself, so that the next can start as soon as it has ended.
constexpr size_t kBytesPerSignal = size_t{64} << 10;

constexpr ptrdiff_t kMostWindowsAtOnce = 256;

void WarnOfCopying(const absl::Status& why) {
  constexpr auto kPauseBetweenWarnings = std::chrono::seconds(10);
  thread_local TimePoint next_warning = TimePoint::min();
  if (const TimePoint now = SystemClock().Now(); now >= next_warning) {
    next_warning = now + kPauseBetweenWarnings;
    Log(LogLevel::kWarning, Cat("the CPU copies bulk data: ", why.message()));
  }
}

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
  jobs_.emplace_back(MoveJob{std::move(move), std::move(done)});
}

void OneSidedQueue::Open(Buffer buffer, Access access,
                         absl::AnyInvocable<void(std::optional<RemoteKey>)> opened) {
  jobs_.emplace_back(OpenJob{std::move(buffer), access, std::move(opened)});
}

void OneSidedQueue::Revoke(RemoteKey key, Released released, Closure revoked) {
  jobs_.emplace_back(RevokeJob{key.key, released, std::move(revoked)});
}

// Moving bytes.

bool OneSidedQueue::Begin(MoveJob& job) {
  Move& move = job.move;
  const std::optional<RegistrationCache::Region> region = RegionOf(move.local);
  if (!region.has_value()) return false;
  if (region->mr == nullptr) {
    PostUnlessStopped(*loop_, weak_from_this(),
                      [done = std::move(job.done)]() mutable { done(false); });
    return true;
  }

  const bool write = move.direction == Direction::kWrite;
  const ibv_sge range = {AddressOf(move.local), static_cast<uint32_t>(move.local.size()),
                         region->mr->lkey};
  unsignalled_.bytes += range.length;
  unsignalled_.confirm |= write && move.confirm;
  Append({OneSidedRequest(write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ, move.remote), range},
         [local = std::move(move.local), done = std::move(job.done)]() mutable {
           local = {};
           done(true);
         });
  return true;
}

// Returns nothing if the buffer must first be registered.
std::optional<RegistrationCache::Region> OneSidedQueue::RegionOf(const Buffer& buffer) {
  RegistrationCache& registry = connection_.registry();
  if (const auto region = registry.Find(*SegmentOf(buffer))) return region;
  AwaitManager(
      [&registry, segment = PrivateAccess::OwnerOf(buffer)->segment](Resume resume) mutable {
        registry.Add(std::move(segment),
                     [resume = std::move(resume)](const absl::Status& status) mutable {
                       if (!status.ok()) WarnOfCopying(status);
                       resume([] {});
                     });
      });
  return std::nullopt;
}

// Opening and revoking.

bool OneSidedQueue::Begin(OpenJob& job) {
  const std::optional<RegistrationCache::Region> region = RegionOf(job.buffer);
  if (!region.has_value()) return false;
  std::optional<RemoteKey> key;
  if (region->bindable && job.buffer.size() <= kMaxWindowSize) {
    if (NeedsWindow()) return false;
    if (!spare_windows_.empty()) {
      Bind(job, *region->mr);
      return true;
    }
  } else if (region->mr != nullptr && keys() == Keys::kLongLived) {
    key = {AddressOf(job.buffer), region->mr->rkey};
  }
  PostUnlessStopped(*loop_, weak_from_this(),
                    [opened = std::move(job.opened), key]() mutable { opened(key); });
  return true;
}

// Returns true if it has asked the manager thread for windows. After a refusal, the job gets none.
bool OneSidedQueue::NeedsWindow() {
  if (std::exchange(windows_refused_, false) || !spare_windows_.empty()) return false;
  const auto wanted =
      std::count_if(jobs_.begin(), jobs_.begin() + std::min(std::ssize(jobs_), kMostWindowsAtOnce),
                    [](const Job& job) { return std::holds_alternative<OpenJob>(job); });
  AwaitManager([this, &connection = connection_, wanted](Resume resume) {
    std::vector<ibv_mw*> windows;
    while (std::ssize(windows) < wanted) {
      ibv_mw* const window = connection.AddWindow();
      if (window == nullptr) break;
      windows.push_back(window);
    }
    resume([this, windows = std::move(windows)] {
      windows_refused_ = windows.empty();
      spare_windows_.insert(spare_windows_.end(), windows.begin(), windows.end());
    });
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
  Append({request, {}}, [window, key, opened = std::move(job.opened)]() mutable {
    window->rkey = key.key;  // Providers read this field, but leave updating it to the caller.
    opened(key);
  });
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
  Append({request, {}}, std::move(finish));
  return true;
}

// The device and the manager.

void OneSidedQueue::Append(const Request& request, Closure completed) {
  chain_.push_back(request);
  chain_.back().wr.wr_id = WorkId::Pack(key_, WorkId::Op::kOneSided, ++unsignalled_.count);
  posted_.push_back(std::move(completed));
}

// A WRITE's completion says only that it has left, or reached the peer's device. A READ behind it
// is answered after it and all earlier WRITEs have reached memory.
void OneSidedQueue::Signal() {
  if (unsignalled_.confirm) {
    Append({OneSidedRequest(IBV_WR_RDMA_READ, peer_probe_source_),
            connection_.domain().probe_target()},
           nullptr);
  }
  if (unsignalled_.count > 0) chain_.back().wr.send_flags = IBV_SEND_SIGNALED;
  unsignalled_ = {};
}

// Half of the entries come free at a time, so the device has work while the rest are filled again.
void OneSidedQueue::Flush() {
  const size_t entries = connection_.one_sided_entries();
  while (!stopped_ && !waiting_ && !jobs_.empty() && posted_.size() + kEntriesPerJob <= entries) {
    if (std::visit([this](auto& job) { return Begin(job); }, jobs_.front())) jobs_.pop_front();
    if (unsignalled_.count + 1 >= entries / 2 || unsignalled_.bytes >= kBytesPerSignal) Signal();
  }
  Signal();
  if (chain_.empty()) return;

  ibv_send_wr* first = nullptr;
  for (size_t i = chain_.size(); i-- > 0;) {
    chain_[i].wr.sg_list = &chain_[i].range;
    chain_[i].wr.next = std::exchange(first, &chain_[i].wr);
  }
  ibv_send_wr* refused = nullptr;
  const int error = ibv_post_send(&connection_.qp(), first, &refused);
  chain_.clear();
  if (error != 0) link_.Close(SystemError("ibv_post_send failed", error));
}

[[gnu::noinline]] void OneSidedQueue::OnCompletion(size_t count) {
  // After a failed post, the count may not start from the oldest request.
  for (; count > 0 && !stopped_; --count) {
    Closure completed = std::move(posted_.front());
    posted_.pop_front();
    if (completed != nullptr) completed();
  }
  Flush();
}

// `work` may use the Connection, whose deletion is posted to the manager thread only after `Stop`.
void OneSidedQueue::AwaitManager(absl::AnyInvocable<void(Resume)> work) {
  waiting_ = true;
  Resume resume = [this, loop = loop_, self = weak_from_this()](Closure task) {
    PostUnlessStopped(*loop, self, [this, task = std::move(task)]() mutable {
      task();
      waiting_ = false;
      Flush();
    });
  };
  ManagerThread::Get().Post(
      [work = std::move(work), resume = std::move(resume)]() mutable { work(std::move(resume)); });
}

void OneSidedQueue::PostUnlessStopped(LoopInterface& loop, std::weak_ptr<OneSidedQueue> self,
                                      Closure task) {
  loop.Post([self = std::move(self), task = std::move(task)]() mutable {
    if (const auto queue = self.lock(); queue != nullptr && !queue->stopped_) task();
  });
}

}  // namespace darpc::internal::verbs
