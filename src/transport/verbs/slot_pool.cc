#include "src/transport/verbs/slot_pool.h"

#include <sys/resource.h>

#include <cerrno>

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/base/manager.h"
#include "src/transport/verbs/instance.h"

namespace darpc::internal::verbs {
namespace {

constexpr size_t kChunkSize = size_t{256} << 10;
constexpr size_t kCacheLine = 64;
constexpr auto kPauseAfterFailure = std::chrono::seconds(10);

}  // namespace

absl::Status PinningError(std::string_view what, int error) {
  rlimit limit = {};
  if ((error == ENOMEM || error == EPERM) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
      limit.rlim_cur != RLIM_INFINITY) {
    return absl::ResourceExhaustedError(Cat(what, ": the locked-memory limit is ",
                                            limit.rlim_cur >> 10, " KiB; raise it with ulimit -l"));
  }
  return SystemError(what, error);
}

absl::StatusOr<MrHandle> Register(ibv_pd& pd, std::span<std::byte> memory, int access) {
  MrHandle region(ibv_reg_mr(&pd, memory.data(), memory.size(), access));
  if (region != nullptr) return region;
  const int error = errno;
  return PinningError(Cat("cannot register ", (memory.size() + 1023) >> 10, " KiB on ",
                          ibv_get_device_name(pd.context->device)),
                      error);
}

SlotPool::SlotPool(std::shared_ptr<Instance> instance, size_t slot_size)
    : instance_(std::move(instance)), slot_size_(slot_size) {}

absl::StatusOr<Slot> SlotPool::Take() {
  std::unique_lock lock(mutex_);
  while (free_.empty()) {
    lock.unlock();
    DARPC_RETURN_IF_ERROR(AddChunk());
    lock.lock();
  }
  const Slot slot = free_.back();
  free_.pop_back();
  return slot;
}

std::optional<Slot> SlotPool::TryTake() {
  const std::lock_guard lock(mutex_);
  if (!free_.empty()) {
    const Slot slot = free_.back();
    free_.pop_back();
    return slot;
  }
  if (next_refill_ != kNever && next_refill_ <= SystemClock().Now()) {
    next_refill_ = kNever;
    Manager::Get().Post([pool = weak_from_this()] {
      if (const auto alive = pool.lock()) alive->Refill();
    });
  }
  return std::nullopt;
}

void SlotPool::Return(std::span<const Slot> slots) {
  const std::lock_guard lock(mutex_);
  free_.insert(free_.end(), slots.begin(), slots.end());
}

absl::Status SlotPool::AddChunk() {
  absl::StatusOr<Mapping> memory = Mapping::Anonymous(kChunkSize);
  DARPC_RETURN_IF_ERROR(memory.status());
  absl::StatusOr<MrHandle> region =
      Register(instance_->pd(), {memory->data(), memory->size()}, IBV_ACCESS_LOCAL_WRITE);
  DARPC_RETURN_IF_ERROR(region.status());
  const Chunk& chunk = chunks_.emplace_back(Chunk{*std::move(memory), *std::move(region)});

  const size_t stride = (slot_size_ + kCacheLine - 1) / kCacheLine * kCacheLine;
  const std::lock_guard lock(mutex_);
  for (size_t offset = 0; offset + stride <= kChunkSize; offset += stride) {
    free_.push_back({chunk.memory.data() + offset, chunk.region->lkey});
  }
  return absl::OkStatus();
}

void SlotPool::Refill() {
  const absl::Status status = AddChunk();
  if (!status.ok()) {
    Log(LogLevel::kWarning, Cat("busy connections keep short queues: ", status.message()));
  }
  const std::lock_guard lock(mutex_);
  next_refill_ = status.ok() ? TimePoint::min() : SystemClock().Now() + kPauseAfterFailure;
}

}  // namespace darpc::internal::verbs
