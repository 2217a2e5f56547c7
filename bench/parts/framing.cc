#include <array>
#include <cstddef>

#include "benchmark/benchmark.h"
#include "src/protocol/wire.h"

namespace darpc::internal {
namespace {

constexpr int kFramesInSlot = 64;
constexpr std::array<std::byte, 34> kFramePayload = {};
using FrameSlot =
    std::array<std::byte, (FrameHeader::kSize + kFramePayload.size()) * kFramesInSlot>;

void FillSlot(FrameSlot& slot) {
  std::byte* at = slot.data();
  for (uint16_t i = 0; i < kFramesInSlot; ++i) {
    const FrameHeader header = {FrameType::kReply, FrameHeader::kEnd, Ticket(i, 1)};
    at = ByteWriter(WriteFrameHeader(at, header, kFramePayload.size()))
             .Put(Bytes(kFramePayload))
             .next();
  }
}

void FramingWrite(benchmark::State& state) {
  FrameSlot slot = {};
  while (state.KeepRunningBatch(kFramesInSlot)) {
    FillSlot(slot);
    benchmark::DoNotOptimize(slot.data());
    benchmark::ClobberMemory();
  }
}
BENCHMARK(FramingWrite);

void FramingRead(benchmark::State& state) {
  FrameSlot slot = {};
  FillSlot(slot);
  benchmark::DoNotOptimize(slot.data());
  while (state.KeepRunningBatch(kFramesInSlot)) {
    ByteReader reader(slot);
    for (Frame frame; ReadFrame(reader, frame);) benchmark::DoNotOptimize(frame);
  }
}
BENCHMARK(FramingRead);

}  // namespace
}  // namespace darpc::internal
