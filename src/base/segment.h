// The memory behind a Buffer.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "darpc/buffer.h"
#include "src/base/closure.h"
#include "src/base/fork.h"

namespace darpc::internal {

// Memory that a device registers as a whole, at first use. The Buffers within it share ownership,
// and any thread may call its const methods.
class Segment {
 public:
  enum class Origin : bool { kPool, kApplication };

  class Device {
   public:
    // Deregisters the Segment, on the manager thread. The memory is freed afterwards.
    virtual void Forget(const Segment& segment) = 0;

   protected:
    ~Device() = default;
  };

  // `release` runs once the last pointer is gone and every Device has forgotten it.
  static std::shared_ptr<Segment> Create(Origin origin, std::span<std::byte> bytes, bool writable,
                                         Closure release);
  ~Segment();

  Origin origin() const { return origin_; }
  std::span<std::byte> bytes() const { return bytes_; }
  bool writable() const { return writable_; }
  bool inherited() const { return generation_.inherited(); }

  // Only the manager thread may call this. Returns true for the Segment's first Device.
  bool AddDevice(std::weak_ptr<Device> device);

 private:
  Segment(Origin origin, std::span<std::byte> bytes, bool writable, Closure release)
      : origin_(origin), bytes_(bytes), writable_(writable), release_(std::move(release)) {}

  const Origin origin_;
  const std::span<std::byte> bytes_;
  const bool writable_;
  const ForkGeneration generation_ = {};
  Closure release_;
  std::vector<std::weak_ptr<Device>> devices_;
};

// The copies of a Buffer share this object, whose destructor gives the memory back.
struct BufferOwner {
  explicit BufferOwner(std::shared_ptr<Segment> within) : segment(std::move(within)) {}
  virtual ~BufferOwner() = default;

  const std::shared_ptr<Segment> segment;  // It is null if the memory is never registered.
};

inline Segment* SegmentOf(const Buffer& buffer) {
  return PrivateAccess::OwnerOf(buffer) != nullptr ? PrivateAccess::OwnerOf(buffer)->segment.get()
                                                   : nullptr;
}

}  // namespace darpc::internal
