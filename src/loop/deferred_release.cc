#include "darpc/buffer.h"

#include "src/base/buffer_pool.h"
#include "src/base/log.h"
#include "src/base/segment.h"
#include "src/loop/loop.h"

namespace darpc {
namespace {

using internal::BufferOwner;
using internal::Segment;

// The last copy of a Buffer may be dropped deep inside the library, where the application's code
// must not run.
void RunSafely(Buffer::Release release) {
  if (!release) return;
  if (internal::Loop* const here = internal::Loop::Current()) {
    return here->Schedule(std::move(release));
  }
  internal::RunGuarded("a release callback", release);
}

struct ExternalMemory final : BufferOwner {
  ExternalMemory(std::shared_ptr<Segment> within, Buffer::Release on_release, Buffer from = {})
      : BufferOwner(std::move(within)), release(std::move(on_release)), parent(std::move(from)) {}
  ~ExternalMemory() override { RunSafely(std::move(release)); }

  Buffer::Release release;
  const Buffer parent;
};

struct OwnedText final : BufferOwner {
  explicit OwnedText(std::string taken) : BufferOwner(nullptr), text(std::move(taken)) {}

  std::string text;
};

}  // namespace

absl::StatusOr<Buffer> Buffer::Allocate(size_t size) { return internal::TakeFromBufferPool(size); }

Buffer Buffer::Adopt(std::span<const std::byte> bytes, bool writable, Registered registered,
                     Release release) {
  const std::span memory(const_cast<std::byte*>(bytes.data()), bytes.size());  // See `writable_`.
  if (registered == Registered::kNo) {
    return {std::make_shared<ExternalMemory>(nullptr, std::move(release)), memory, writable};
  }
  auto segment =
      Segment::Create(Segment::Origin::kApplication, memory, writable,
                      [release = std::move(release)]() mutable { RunSafely(std::move(release)); });
  return {std::make_shared<BufferOwner>(std::move(segment)), memory, writable};
}

Buffer Buffer::FromString(std::string text) {
  const auto owned = std::make_shared<OwnedText>(std::move(text));
  return {owned, std::as_writable_bytes(std::span(owned->text)), /*writable=*/true};
}

Buffer Buffer::Lend(Release returned) const {
  std::shared_ptr<Segment> segment = owner_ != nullptr ? owner_->segment : nullptr;
  return {std::make_shared<ExternalMemory>(std::move(segment), std::move(returned), *this), bytes_,
          writable_};
}

}  // namespace darpc
