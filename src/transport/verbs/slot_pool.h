#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/internal/mutex.h"
#include "src/base/clock.h"
#include "src/base/list.h"
#include "src/base/mapping.h"
#include "src/base/timer.h"
#include "src/transport/verbs/pin.h"

namespace darpc::internal::verbs {

class ProtectionDomain;

// The registered slots of one kind in one protection domain, shared by its connections. It grows
// and shrinks by chunks. Only the manager thread registers and frees chunks, and destroys the pool.
class SlotPool : public std::enable_shared_from_this<SlotPool> {
  struct Chunk;

 public:
  // Essential slots, which a connection keeps for life, have a pool apart from the extra slots that
  // it takes while busy. Otherwise they would keep chunks of extra slots from being freed.
  struct Kind {
    size_t slot_size;
    Purpose purpose;
    Priority priority;

    friend bool operator==(const Kind&, const Kind&) = default;
  };

  struct Slot {
    std::byte* data;
    uint32_t key;  // This is a local key: no slot is ever open to the peer.
    Chunk* chunk;
  };

  SlotPool(std::shared_ptr<ProtectionDomain> domain, Kind kind);

  const Kind& kind() const { return kind_; }

  // The manager thread calls this. It registers another chunk if it must.
  absl::StatusOr<Slot> Take();

  // The manager thread calls this. From then on the pool keeps its first chunk, if it can get one.
  void KeepChunkReady();

  // A Loop's holder calls this. If no slot is free, the manager thread registers more for later.
  std::optional<Slot> TryTake();

  // Any thread may call this.
  void Return(const Slot& slot);

 private:
  struct Chunk : ListNode {
    Chunk(Mapping pages, Pin registration)
        : memory(std::move(pages)), pin(std::move(registration)) {}

    const Mapping memory;
    const Pin pin;
    std::vector<std::byte*> free;
    size_t taken = 0;
  };

  Slot Pop() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status AddChunk();
  absl::Status AddChunkOf(size_t size);
  void Refill();
  void SweepLater();
  void Sweep();
  void OnManager(void (SlotPool::*step)());

  const std::shared_ptr<ProtectionDomain> domain_;
  const Kind kind_;
  bool keeps_chunk_ = false;
  bool has_warned_ = false;
  size_t bytes_ = 0;
  Timer sweep_{[this] { Sweep(); }};

  Mutex mutex_;
  List<Chunk> with_free_ ABSL_GUARDED_BY(mutex_);  // Wholly free chunks come last.
  std::list<Chunk> chunks_;                        // Only the manager thread uses the list itself.
  std::atomic<bool> has_free_ = false;
  std::atomic<TimePoint> next_refill_ =
      TimePoint::min();  // It is kNever while a refill is pending.
};

using Slot = SlotPool::Slot;

// The receive or the send slots of one Connection. The destructor returns them to their pools.
class ConnectionSlots {
 public:
  // The manager thread calls these.
  ConnectionSlots(ProtectionDomain& domain, size_t slot_size, Purpose purpose);
  ~ConnectionSlots();
  absl::Status TakeEssential(size_t count);

  // The Loop's holder calls these.
  const std::vector<Slot>& essential() const { return essential_; }
  size_t extra() const { return extra_.size(); }

  // The connections that have asked for extra slots, and have not been idle since, have equal
  // shares of them.
  bool busy() const { return busy_; }
  void set_busy(bool busy);
  size_t fair_share() const;

  // Returns nothing if the connection has its share, or if no slot is free.
  std::optional<Slot> TakeExtra();
  void ReturnExtra(const std::byte* data);

 private:
  const std::shared_ptr<SlotPool> essential_pool_;
  const std::shared_ptr<SlotPool> extra_pool_;
  std::vector<Slot> essential_;
  std::vector<Slot> extra_;
  bool busy_ = false;
};

}  // namespace darpc::internal::verbs
