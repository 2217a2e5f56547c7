#include "bench/echo_service.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "bench/slow_calls.h"

namespace darpc::bench {
namespace {

constexpr uint64_t kLargestAttachment = uint64_t{1} << 30;
constexpr uint64_t kLongestWorkUs = 1'000'000;

// The stamps at these offsets do not overlap.
std::array<std::span<std::byte>, 3> StampOffsets(const Buffer& buffer) {
  const std::span<std::byte> all = buffer.mutable_bytes();
  const size_t width = std::min(all.size() / 3, sizeof(uint64_t));
  return {all.first(width), all.subspan((all.size() - width) / 2, width), all.last(width)};
}

// As a storage server does, each core reuses its buffers. The pool keeps too little for large
// attachments, each of which would be mapped, faulted in and registered anew.
thread_local std::vector<Buffer> spare_buffers;
constexpr size_t kMostSpareBuffers = 4;

absl::StatusOr<Buffer> TakeBuffer(size_t size) {
  std::erase_if(spare_buffers, [size](const Buffer& spare) { return spare.size() != size; });
  if (spare_buffers.empty()) return Buffer::Allocate(size);
  Buffer buffer = std::move(spare_buffers.back());
  spare_buffers.pop_back();
  return buffer;
}

void KeepBuffer(const Buffer& buffer) {
  if (spare_buffers.size() < kMostSpareBuffers) spare_buffers.push_back(buffer);
}

}  // namespace

void Stamp(const Buffer& buffer, uint64_t number) {
  for (const std::span<std::byte> place : StampOffsets(buffer)) {
    std::copy_n(reinterpret_cast<const std::byte*>(&number), place.size(), place.begin());
  }
}

bool HasStamp(const Buffer& buffer, uint64_t number) {
  return std::ranges::all_of(StampOffsets(buffer), [&](std::span<std::byte> place) {
    return std::equal(place.begin(), place.end(), reinterpret_cast<const std::byte*>(&number));
  });
}

absl::Status EchoService::Echo(Context& /*context*/, const Payload& request, Payload& reply) {
  reply.set_data(request.data());
  return absl::OkStatus();
}

absl::Status EchoService::Work(Context& /*context*/, const Order& order, Order& /*reply*/) {
  if (order.number() > kLongestWorkUs)
    return absl::InvalidArgumentError("Work takes at most a second");
  SpinFor(std::chrono::microseconds(order.number()));
  return absl::OkStatus();
}

absl::Status EchoService::Stall(Context& context, const Order& order, Order& /*reply*/) {
  thread_local uint64_t calls = 0;
  if (std::cmp_not_equal(order.number(), getpid()) || ++calls % 10 != 0) return absl::OkStatus();
  return context.AnswerWith(context.core().Sleep(absl::Milliseconds(50)));
}

absl::Status EchoService::Move(Context& context, const Order& order, Order& /*reply*/) {
  if (context.attachments().size() != 1 || context.attachments()[0].size() > kLargestAttachment) {
    co_return absl::InvalidArgumentError("Move takes one attachment of at most 1 GiB");
  }
  const Region& attachment = context.attachments()[0];
  const absl::StatusOr<Buffer> buffer = TakeBuffer(attachment.size());
  if (!buffer.ok()) co_return buffer.status();
  const bool pushes = attachment.access() == Access::kWrite;
  if (pushes) Stamp(*buffer, order.number());
  Future<> moved = pushes ? attachment.Write(0, *buffer) : attachment.Read(0, *buffer);
  if (const absl::Status status = co_await moved; !status.ok()) co_return status;
  KeepBuffer(*buffer);
  if (HasStamp(*buffer, order.number())) co_return absl::OkStatus();
  co_return absl::DataLossError("the attachment is not the one that was sent");
}

}  // namespace darpc::bench
