#include "src/transport/verbs/slot_pool.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "src/base/errors.h"
#include "src/base/fork.h"
#include "src/base/limits.h"
#include "src/base/log.h"
#include "src/base/manager_thread.h"
#include "src/transport/verbs/protection_domain.h"

namespace darpc::internal::verbs {
namespace {

// A pool's chunks double in size up to a huge page, which takes one entry of the device's address
// cache. They stay small beside the budget, since a chunk is freed only as a whole.
constexpr size_t kSmallestChunk = size_t{64} << 10;
constexpr size_t kLargestChunksPerBudget = 128;
static_assert(kSmallestChunk >= kMaxSlotSize);

constexpr size_t kBytesPerRefill = size_t{256} << 10;
constexpr auto kPauseAfterFailure = std::chrono::seconds(1);
constexpr absl::Duration kSweepDelay = absl::Milliseconds(500);

// The budget belongs to the process, and so does the count of those that share it.
std::atomic<int>& BusyConnections(Purpose purpose) {
  struct Counts {
    std::atomic<int> receiving = 0;
    std::atomic<int> sending = 0;
  };
  Counts& counts = PerProcess<Counts>();
  return purpose == Purpose::kReceiving ? counts.receiving : counts.sending;
}

}  // namespace

SlotPool::SlotPool(std::shared_ptr<ProtectionDomain> domain, Kind kind)
    : domain_(std::move(domain)), kind_(kind) {}

absl::StatusOr<Slot> SlotPool::Take() {
  MutexLock lock(mutex_);
  while (with_free_.empty()) {
    lock.Unlock();
    DARPC_RETURN_IF_ERROR(AddChunk());
    lock.Lock();
  }
  return Pop();
}

// A Link that is short of slots asks at every send, so a refusal takes no lock.
std::optional<Slot> SlotPool::TryTake() {
  if (has_free_) {
    const MutexLock lock(mutex_);
    if (!with_free_.empty()) return Pop();
  }
  TimePoint due = next_refill_;
  if (due != kNever && due <= SystemClock().Now() &&
      next_refill_.compare_exchange_strong(due, kNever)) {
    OnManager(&SlotPool::Refill);
  }
  return std::nullopt;
}

Slot SlotPool::Pop() {
  Chunk& chunk = with_free_.front();
  const Slot slot = {chunk.free.back(), chunk.pin.region->lkey, &chunk};
  chunk.free.pop_back();
  ++chunk.taken;
  if (chunk.free.empty()) chunk.Unlink();
  has_free_ = !with_free_.empty();
  return slot;
}

void SlotPool::Return(const Slot& slot) {
  const MutexLock lock(mutex_);
  Chunk& chunk = *slot.chunk;
  chunk.free.push_back(slot.data);
  has_free_ = true;
  if (--chunk.taken == 0) {
    chunk.Unlink();
    with_free_.PushBack(chunk);
    OnManager(&SlotPool::SweepLater);
  } else if (!chunk.linked()) {
    with_free_.PushFront(chunk);
  }
}

void SlotPool::OnManager(void (SlotPool::*step)()) {
  ManagerThread::Get().Post([pool = weak_from_this(), step] {
    if (const auto alive = pool.lock()) (*alive.*step)();
  });
}

absl::Status SlotPool::AddChunk() {
  const size_t most = std::min(Mapping::kHugePage, PinnedBudget() / kLargestChunksPerBudget);
  const size_t size = std::bit_floor(std::min(bytes_ + kSmallestChunk, most));
  return size > kSmallestChunk && AddChunkOf(size).ok() ? absl::OkStatus()
                                                        : AddChunkOf(kSmallestChunk);
}

absl::Status SlotPool::AddChunkOf(size_t size) {
  absl::StatusOr<Mapping> memory = Mapping::Huge(size);
  DARPC_RETURN_IF_ERROR(memory.status());
  const std::span<std::byte> pages(memory->data(), size);
  KeepFromChildren(pages);
  MoveToNodeOf(*domain_->pd().context->device, pages);
  absl::StatusOr<Pin> pin =
      Pin::Create(domain_->pd(), pages, IBV_ACCESS_LOCAL_WRITE, kind_.purpose, kind_.priority);
  DARPC_RETURN_IF_ERROR(pin.status());

  bytes_ += size;
  const size_t stride = RoundUp(kind_.slot_size, kCacheLine);
  const MutexLock lock(mutex_);
  Chunk& chunk = chunks_.emplace_back(*std::move(memory), *std::move(pin));
  for (size_t offset = 0; offset + stride <= size; offset += stride) {
    chunk.free.push_back(chunk.memory.data() + offset);
  }
  with_free_.PushBack(chunk);
  has_free_ = true;
  return absl::OkStatus();
}

void SlotPool::KeepChunkReady() {
  keeps_chunk_ = true;
  if (chunks_.empty()) AddChunk().IgnoreError();
}

void SlotPool::Refill() {
  const size_t enough = bytes_ + kBytesPerRefill;
  const absl::Status status = AddChunk();
  for (bool added = status.ok(); added && bytes_ < enough;) added = AddChunk().ok();
  if (!status.ok() && !std::exchange(has_warned_, true)) {
    Log(LogLevel::kWarning, Cat("busy connections keep short queues: ", status.message()));
  }
  SweepLater();  // The Link that asked may never take the new slots.
  next_refill_ = status.ok() ? TimePoint::min() : SystemClock().Now() + kPauseAfterFailure;
}

void SlotPool::SweepLater() {
  if (!sweep_.is_set()) ManagerThread::Get().SetTimer(sweep_, kSweepDelay);
}

void SlotPool::Sweep() {
  std::list<Chunk> unused;  // These are freed outside the lock, for which a Loop may be waiting.
  const MutexLock lock(mutex_);
  for (auto next = chunks_.begin(); next != chunks_.end();) {
    const auto chunk = next++;
    if (chunk->taken > 0 || (keeps_chunk_ && chunk == chunks_.begin())) continue;
    chunk->Unlink();
    has_free_ = !with_free_.empty();
    bytes_ -= chunk->memory.size();
    unused.splice(unused.end(), chunks_, chunk);
  }
}

ConnectionSlots::ConnectionSlots(ProtectionDomain& domain, size_t slot_size, Purpose purpose)
    : essential_pool_(domain.PoolFor({slot_size, purpose, Priority::kEssential})),
      extra_pool_(domain.PoolFor({slot_size, purpose, Priority::kExtra})) {}

ConnectionSlots::~ConnectionSlots() {
  set_busy(false);
  for (const Slot& slot : essential_) essential_pool_->Return(slot);
  for (const Slot& slot : extra_) extra_pool_->Return(slot);
}

absl::Status ConnectionSlots::TakeEssential(size_t count) {
  while (essential_.size() < count) {
    const absl::StatusOr<Slot> slot = essential_pool_->Take();
    DARPC_RETURN_IF_ERROR(slot.status());
    essential_.push_back(*slot);
  }
  // A ready chunk lets the first burst after a lull leave with one doorbell.
  if (extra_pool_->kind().purpose == Purpose::kSending) extra_pool_->KeepChunkReady();
  return absl::OkStatus();
}

void ConnectionSlots::set_busy(bool busy) {
  if (std::exchange(busy_, busy) != busy)
    BusyConnections(extra_pool_->kind().purpose) += busy ? 1 : -1;
}

size_t ConnectionSlots::fair_share() const {
  const SlotPool::Kind& kind = extra_pool_->kind();
  const size_t sharers = std::max(BusyConnections(kind.purpose).load(), 1);
  return std::max<size_t>(ExtraLimitFor(kind.purpose) / sharers / kind.slot_size, 1);
}

std::optional<Slot> ConnectionSlots::TakeExtra() {
  set_busy(true);
  if (extra_.size() >= fair_share()) return std::nullopt;
  const std::optional<Slot> slot = extra_pool_->TryTake();
  if (slot.has_value()) extra_.push_back(*slot);
  return slot;
}

void ConnectionSlots::ReturnExtra(const std::byte* data) {
  Slot& slot = *std::ranges::find(extra_, data, &Slot::data);
  extra_pool_->Return(std::exchange(slot, extra_.back()));
  extra_.pop_back();
}

}  // namespace darpc::internal::verbs
