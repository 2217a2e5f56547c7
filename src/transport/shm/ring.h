// One direction of a shm connection: slots in shared memory, with one writer and one reader.
//
// Each slot starts with a word that holds its length and the lap in which it was written, so the
// reader polls the very cache line that carries the data. There is no shared head or tail: credits
// keep the writer from overtaking the reader. Either side must expect the other to write anything
// anywhere at any time.
//
// A wide slot runs on through the entries that follow it, and overwrites their words.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "src/base/bytes.h"
#include "src/base/limits.h"

namespace darpc::internal::shm {

struct RingShape {
  // The flag takes two cache lines, since processors fetch lines in pairs.
  static constexpr size_t kFlagSize = 128;
  static constexpr size_t kWordSize = sizeof(uint32_t);
  static constexpr size_t kHeadSize =
      64 - kWordSize;  // This much of a slot shares the word's line.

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
  size_t entries_before_end() const { return (end_ - slot_) / stride_; }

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
  using RingCursor::entries_before_end;

  // The cache line that the reader polls is written last, so that it changes owner only once.
  // It is written whole, with whatever follows `bytes` in memory.
  void Fill(Bytes bytes) const {
    if (bytes.size() > RingShape::kHeadSize) {
      ByteWriter(data() + RingShape::kHeadSize).Put(bytes.subspan(RingShape::kHeadSize));
    }
    std::memcpy(data(), bytes.data(), RingShape::kHeadSize);
  }

  void Publish(size_t length, int entries) {
    word().store(lap() | static_cast<uint32_t>(length), std::memory_order_release);
    for (Advance(); --entries > 0;) Advance();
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

  bool HasSlot() const { return (word().load() ^ lap()) <= kLengthMask; }

  // Returns the length that the next slot claims to have. The peer may change it at any time.
  size_t length() const { return word().load(std::memory_order_relaxed) & kLengthMask; }

  // Copies the slot to a buffer of at least kHeadSize bytes.
  void CopyTo(std::byte* buffer, size_t length) const {
    std::memcpy(buffer, data(), RingShape::kHeadSize);
    if (length > RingShape::kHeadSize) {
      std::memcpy(buffer + RingShape::kHeadSize, data() + RingShape::kHeadSize,
                  length - RingShape::kHeadSize);
    }
  }

  // Moves past a slot. The bytes of a wide slot must not pass for words in the next lap, so they
  // get this lap's number. Zero would not do, because the numbers wrap around.
  void Consume(int entries) {
    for (Advance(); --entries > 0; Advance()) word().store(lap(), std::memory_order_relaxed);
  }

  using RingCursor::data;
  using RingCursor::entries_before_end;

  void ArmDoorbell() const { armed().store(1); }
  void DisarmDoorbell() const { armed().store(0, std::memory_order_relaxed); }
};

}  // namespace darpc::internal::shm
