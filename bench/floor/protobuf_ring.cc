// The echo with protobuf and nothing else: a ring each way, with a cache line for each message.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <string>

#include "bench/floor/kinds.h"
#include "echo.pb.h"

namespace darpc::bench {
namespace {

constexpr int kRingLines = 1024;
constexpr int kLargestInLine = 48;

struct alignas(64) Line {
  void Put(const Payload& message, uint64_t its_number) {
    size = static_cast<int>(message.ByteSizeLong());
    message.SerializeWithCachedSizesToArray(bytes.data());
    number.store(its_number, std::memory_order_release);
  }

  bool Take(Payload& message, uint64_t its_number) const {
    while (number.load(std::memory_order_acquire) != its_number) {
    }
    return message.ParseFromArray(bytes.data(), size);
  }

  std::atomic<uint64_t> number = 0;
  int size = 0;
  std::array<uint8_t, kLargestInLine + 2> bytes = {};  // With protobuf's tag and length.
};
static_assert(sizeof(Line) == 64);

struct LineRings {
  std::array<Line, kRingLines> requests;
  std::array<Line, kRingLines> replies;
};

[[noreturn]] void EchoLines(LineRings& rings) {
  Payload request;
  Payload reply;
  for (uint64_t number = 1;; ++number) {
    if (!rings.requests[number % kRingLines].Take(request, number)) request.Clear();
    reply.set_data(request.data());
    rings.replies[number % kRingLines].Put(reply, number);
  }
}

}  // namespace

absl::Status RunProtobufRing(const Load& load, const Cpus& cpus, Report& report) {
  if (load.size > kLargestInLine || load.depth > kRingLines) {
    return absl::InvalidArgumentError("protobuf takes a --size up to 48 and a --depth up to 1024");
  }
  const absl::StatusOr<std::shared_ptr<LineRings>> shared = MakeShared<LineRings>();
  if (!shared.ok()) return shared.status();
  LineRings& rings = **shared;
  const absl::StatusOr<Child> child = StartOtherSide(cpus, [&]() -> int { EchoLines(rings); });
  if (!child.ok()) return child.status();

  // As in `RunLoad`, a quarter of the calls is sent or collected at a time, with one look at the
  // clock.
  const int group = std::max(load.depth / 4, 1);
  Payload request;
  request.set_data(std::string(load.size, 'x'));
  Payload reply;
  uint64_t sent = 0;
  uint64_t collected = 0;
  const size_t stamp = std::min(request.data().size(), sizeof sent);
  const bool right = TimeEach(load, report, [&] {
    while (sent < collected + load.depth) {
      std::memcpy(request.mutable_data()->data(), &++sent, stamp);
      rings.requests[sent % kRingLines].Put(request, sent);
    }
    for (int i = 0; i < group; ++i) {
      ++collected;
      if (!rings.replies[collected % kRingLines].Take(reply, collected) ||
          std::memcmp(reply.data().c_str(), &collected, std::min(stamp, reply.data().size())) !=
              0 ||
          reply.data().size() != request.data().size()) {
        return false;
      }
    }
    return true;
  });
  report.transport = "bare ring with protobuf";
  report.depth = load.depth;
  report.calls *= group;
  return right ? absl::OkStatus() : absl::DataLossError("a reply differs from its request");
}

}  // namespace darpc::bench
