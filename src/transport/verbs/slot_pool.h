#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "src/base/clock.h"
#include "src/base/list.h"
#include "src/base/mapping.h"
#include "src/base/timer.h"
#include "src/transport/verbs/pin.h"

namespace darpc::internal::verbs {

class ProtectionDomain;

// The registered slots of one kind in one protection domain. It grows and shrinks by chunks, which
// only the manager's thread registers and frees. It dies on that thread.
class SlotPool : public std::enable_shared_from_this<SlotPool> {
  struct Chunk;

 public:
  // The slots that a connection keeps for life have a pool apart from those that it takes while it
  // is busy, or they would keep the chunks of those from ever coming free.
  struct Kind {
    size_t slot_size;
    Purpose purpose;
    Priority priority;

    friend bool operator==(const Kind&, const Kind&) = default;
  };

  struct Slot {
    std::byte* data;
    uint32_t key;  // Local access only: no slot is ever open to the peer.
    Chunk* chunk;
  };

  SlotPool(std::shared_ptr<ProtectionDomain> domain, Kind kind);

  const Kind& kind() const { return kind_; }

  // On the manager's thread. Registers more if it must.
  absl::StatusOr<Slot> Take();

  // On the manager's thread. From now on it has at least one chunk, if it can get one.
  void KeepChunkReady();

  // On a Loop. If there is none to spare, it has the manager register more for a later try.
  std::optional<Slot> TryTake();

  // From any thread.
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

  Slot Pop();
  absl::Status AddChunk();
  void Refill();
  void SweepLater();
  void Sweep();
  void OnManager(void (SlotPool::*step)());

  const std::shared_ptr<ProtectionDomain> domain_;
  const Kind kind_;
  bool keeps_chunk_ = false;
  bool has_warned_ = false;
  Timer sweep_{[this] { Sweep(); }};

  std::mutex mutex_;
  List<Chunk> with_free_;  // Those that are wholly free come last.
  std::list<Chunk> chunks_;
  TimePoint next_refill_ = TimePoint::min();  // kNever while one is on its way.
};

using Slot = SlotPool::Slot;

// The receive or the send slots of one connection. They go back when it dies.
class ConnectionSlots {
 public:
  // On the manager's thread.
  ConnectionSlots(ProtectionDomain& domain, size_t slot_size, Purpose purpose);
  ~ConnectionSlots();
  absl::Status TakeEssential(size_t count);

  // On the Loop.
  const std::vector<Slot>& essential() const { return essential_; }
  bool has_extra() const { return !extra_.empty(); }
  std::optional<Slot> TakeExtra();
  void ReturnExtra(const std::byte* data);

 private:
  const std::shared_ptr<SlotPool> essential_pool_;
  const std::shared_ptr<SlotPool> extra_pool_;
  std::vector<Slot> essential_;
  std::vector<Slot> extra_;
};

}  // namespace darpc::internal::verbs
