// One direction of a shm connection: slots in shared memory, with one writer and one reader.
//
// Each slot starts with a word that holds its length and the lap in which it was written, so the
// reader polls the very cache line that carries the data. There is no shared head or tail: credits
// keep the writer from overtaking the reader. Either side must expect the other to write anything
// anywhere at any time.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "src/base/bytes.h"
#include "src/base/limits.h"

namespace darpc::internal::shm {

struct RingShape {
  // The flag takes two cache lines, since processors fetch lines in pairs.
  static constexpr size_t kFlagSize = 128;
  static constexpr size_t kWordSize = sizeof(uint32_t);

  size_t stride() const { return (kWordSize + slot_size + 63) / 64 * 64; }
  size_t bytes() const { return kFlagSize + slots * stride(); }

  size_t slot_size;
  size_t slots;
};

// A position in a ring. The ring is `shape.bytes()` of memory that started as zeros.
class RingCursor {
 protected:
  using Word = std::atomic_ref<uint32_t>;
  static_assert(Word::is_always_lock_free);

  static constexpr int kLengthBits = 17;
  static constexpr uint32_t kLengthMask = (1 << kLengthBits) - 1;
  static_assert(kMaxSlotSize <= kLengthMask);

  RingCursor(std::byte* ring, RingShape shape)
      : ring_(ring), end_(ring + shape.bytes()), stride_(shape.stride()) {}

  // The flag is set while the reader wants a doorbell for the next slot.
  Word armed() const { return Word(*reinterpret_cast<uint32_t*>(ring_)); }

  Word word() const { return Word(*reinterpret_cast<uint32_t*>(slot_)); }
  std::byte* data() const { return slot_ + RingShape::kWordSize; }
  uint32_t lap() const { return lap_; }

  void Advance() {
    slot_ += stride_;
    if (slot_ != end_) return;
    slot_ = ring_ + RingShape::kFlagSize;
    lap_ += 1 << kLengthBits;
  }

 private:
  std::byte* const ring_;
  std::byte* const end_;
  const size_t stride_;
  std::byte* slot_ = ring_ + RingShape::kFlagSize;
  uint32_t lap_ = 1 << kLengthBits;  // It is already shifted to its place in the word.
};

// The writer has a full fence between publishing slots and reading the flag. The reader sets the
// flag and then looks for a slot, both sequentially consistent. So the writer sees the flag, or the
// reader sees the slot.
class RingWriter : private RingCursor {
 public:
  RingWriter(std::byte* ring, RingShape shape) : RingCursor(ring, shape) {}

  using RingCursor::data;

  // The cache line that the reader polls is written last, so that it changes owner only once.
  void Fill(Bytes bytes) const {
    constexpr size_t kHead = 64 - RingShape::kWordSize;
    if (bytes.size() > kHead) ByteWriter(data() + kHead).Put(bytes.subspan(kHead));
    ByteWriter(data()).Put(bytes.first(std::min(bytes.size(), kHead)));
  }

  void Publish(size_t length) {
    word().store(lap() | static_cast<uint32_t>(length), std::memory_order_release);
    Advance();
  }

  // Returns true once for each time that the reader has armed the doorbell.
  bool TakeDoorbellRequest() const {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return armed().load() != 0 && armed().exchange(0) != 0;
  }
};

class RingReader : private RingCursor {
 public:
  RingReader(std::byte* ring, RingShape shape) : RingCursor(ring, shape) {}

  // Returns the length that the next slot claims to have, if the slot has arrived.
  std::optional<size_t> Peek() const {
    const uint32_t seen = word().load();
    if ((seen & ~kLengthMask) != lap()) return std::nullopt;
    return seen & kLengthMask;
  }

  using RingCursor::Advance;
  using RingCursor::data;

  void ArmDoorbell() const { armed().store(1); }
  void DisarmDoorbell() const { armed().store(0, std::memory_order_relaxed); }
};

}  // namespace darpc::internal::shm
