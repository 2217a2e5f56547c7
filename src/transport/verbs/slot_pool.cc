#include "src/transport/verbs/slot_pool.h"

#include <algorithm>

#include "src/base/errors.h"
#include "src/base/limits.h"
#include "src/base/log.h"
#include "src/base/manager_thread.h"
#include "src/transport/verbs/protection_domain.h"

namespace darpc::internal::verbs {
namespace {

constexpr size_t kChunkSize = size_t{64} << 10;
static_assert(kChunkSize >= kMaxSlotSize);

constexpr int kChunksPerRefill = 4;
constexpr auto kPauseAfterFailure = std::chrono::seconds(1);
constexpr absl::Duration kSweepDelay = absl::Milliseconds(500);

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

std::optional<Slot> SlotPool::TryTake() {
  const MutexLock lock(mutex_);
  if (!with_free_.empty()) return Pop();
  if (next_refill_ != kNever && next_refill_ <= SystemClock().Now()) {
    next_refill_ = kNever;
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
  return slot;
}

void SlotPool::Return(const Slot& slot) {
  const MutexLock lock(mutex_);
  Chunk& chunk = *slot.chunk;
  chunk.free.push_back(slot.data);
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
  absl::StatusOr<Mapping> memory = Mapping::Anonymous(kChunkSize);
  DARPC_RETURN_IF_ERROR(memory.status());
  absl::StatusOr<Pin> pin = Pin::Create(domain_->pd(), {memory->data(), kChunkSize},
                                        IBV_ACCESS_LOCAL_WRITE, kind_.purpose, kind_.priority);
  DARPC_RETURN_IF_ERROR(pin.status());

  const size_t stride = (kind_.slot_size + kCacheLine - 1) / kCacheLine * kCacheLine;
  const MutexLock lock(mutex_);
  Chunk& chunk = chunks_.emplace_back(*std::move(memory), *std::move(pin));
  for (size_t offset = 0; offset + stride <= kChunkSize; offset += stride) {
    chunk.free.push_back(chunk.memory.data() + offset);
  }
  with_free_.PushBack(chunk);
  return absl::OkStatus();
}

void SlotPool::KeepChunkReady() {
  keeps_chunk_ = true;
  if (chunks_.empty()) AddChunk().IgnoreError();
}

void SlotPool::Refill() {
  const absl::Status status = AddChunk();
  for (int added = 1; added < kChunksPerRefill && status.ok() && AddChunk().ok();) ++added;
  if (!status.ok() && !std::exchange(has_warned_, true)) {
    Log(LogLevel::kWarning, Cat("busy connections keep short queues: ", status.message()));
  }
  SweepLater();  // The Link that asked may never take the new slots.
  const MutexLock lock(mutex_);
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
    if (chunk->taken > 0 || (keeps_chunk_ && chunks_.size() == 1)) continue;
    chunk->Unlink();
    unused.splice(unused.end(), chunks_, chunk);
  }
}

ConnectionSlots::ConnectionSlots(ProtectionDomain& domain, size_t slot_size, Purpose purpose)
    : essential_pool_(domain.PoolFor({slot_size, purpose, Priority::kEssential})),
      extra_pool_(domain.PoolFor({slot_size, purpose, Priority::kExtra})) {}

ConnectionSlots::~ConnectionSlots() {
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

std::optional<Slot> ConnectionSlots::TakeExtra() {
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
