// The memory behind a Buffer.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>

#include "darpc/buffer.h"
#include "src/base/closure.h"
#include "src/base/fork.h"

namespace darpc::internal {

// Memory that a device registers as a whole. The Buffers within it share ownership. Any thread may
// call it, except where a method says otherwise.
class Segment {
 public:
  enum class Origin : bool { kPool, kApplication };

  // One device's registration. The Segment destroys it on the manager thread, before the memory is
  // freed.
  class Registration {
   public:
    virtual ~Registration() = default;

    Registration* next() const { return next_.get(); }

   private:
    friend class Segment;

    std::unique_ptr<Registration> next_;
  };

  // `release` runs once the last pointer and every Registration are gone.
  static std::shared_ptr<Segment> Create(Origin origin, std::span<std::byte> bytes, bool writable,
                                         Closure release);
  ~Segment();

  Origin origin() const { return origin_; }
  std::span<std::byte> bytes() const { return bytes_; }
  bool writable() const { return writable_; }
  bool inherited() const { return generation_.inherited(); }

  // The list only grows, so it is read without a lock. Only the manager thread may add to it.
  Registration* registrations() const { return registrations_.load(std::memory_order_acquire); }
  void Add(std::unique_ptr<Registration> registration);

  // Says that the Segment is registered with a device that has no connections. The pool does not
  // keep such a Segment once it is unused, because that would keep the device open.
  bool on_idle_device() const { return on_idle_device_.load(std::memory_order_relaxed); }
  void set_on_idle_device(bool idle) { on_idle_device_.store(idle, std::memory_order_relaxed); }

 private:
  Segment(Origin origin, std::span<std::byte> bytes, bool writable, Closure release)
      : origin_(origin), bytes_(bytes), writable_(writable), release_(std::move(release)) {}

  const Origin origin_;
  const std::span<std::byte> bytes_;
  const bool writable_;
  const ForkGeneration generation_ = {};
  Closure release_;
  std::atomic<Registration*> registrations_ = nullptr;
  std::atomic<bool> on_idle_device_ = false;
};

// The copies of a Buffer share this object, whose destructor gives the memory back.
struct BufferOwner {
  explicit BufferOwner(std::shared_ptr<Segment> within) : segment(std::move(within)) {}
  virtual ~BufferOwner() = default;

  std::shared_ptr<Segment> segment;  // It is null if the memory is never registered.
};

inline Segment* SegmentOf(const Buffer& buffer) {
  return PrivateAccess::OwnerOf(buffer) != nullptr ? PrivateAccess::OwnerOf(buffer)->segment.get()
                                                   : nullptr;
}

}  // namespace darpc::internal
