// The echo with protobuf and nothing else. As in `RunLoad`, the calls in flight form up to four
// groups; each is packed into a cell of a ring, and published with one store.

#include <algorithm>
#include <array>
#include <atomic>
#include <string>

#include "bench/floor/kinds.h"
#include "echo.pb.h"

namespace darpc::bench {
namespace {

constexpr int kGroupsInFlight = 4;
constexpr int kLargestGroup = 64;
constexpr int kLargestInGroup = 48;
constexpr int kGroupCells = 16;

struct alignas(128) GroupCell {
  void Await(uint64_t its_number) const {
    while (number.load(std::memory_order_acquire) != its_number) {
    }
  }

  std::atomic<uint64_t> number = 0;
  // Each message follows its size, and has protobuf's tag and length.
  std::array<uint8_t, size_t{kLargestGroup} * (kLargestInGroup + 3)> bytes = {};
};

struct GroupRings {
  std::array<GroupCell, kGroupCells> requests;
  std::array<GroupCell, kGroupCells> replies;
};

// Both functions return where the next message goes.
uint8_t* PutMessage(const Payload& message, uint8_t* at) {
  *at = static_cast<uint8_t>(message.ByteSizeLong());
  return message.SerializeWithCachedSizesToArray(at + 1);
}
const uint8_t* TakeMessage(Payload& message, const uint8_t* at) {
  if (!message.ParseFromArray(at + 1, *at)) message.Clear();
  return at + 1 + *at;
}

[[noreturn]] void EchoGroups(GroupRings& rings, int group_size) {
  Payload request;
  Payload reply;
  for (uint64_t number = 1;; ++number) {
    const GroupCell& in = rings.requests[number % kGroupCells];
    GroupCell& out = rings.replies[number % kGroupCells];
    in.Await(number);
    const uint8_t* from = in.bytes.data();
    uint8_t* to = out.bytes.data();
    for (int i = 0; i < group_size; ++i) {
      from = TakeMessage(request, from);
      reply.set_data(request.data());
      to = PutMessage(reply, to);
    }
    out.number.store(number, std::memory_order_release);
  }
}

}  // namespace

absl::Status RunProtobufRing(const Load& load, const Cpus& cpus, Report& report) {
  if (load.size > kLargestInGroup || load.depth > kGroupsInFlight * kLargestGroup) {
    return absl::InvalidArgumentError("protobuf takes a --size up to 48 and a --depth up to 256");
  }
  const int groups = std::min(load.depth, kGroupsInFlight);
  const int group_size = load.depth / groups;
  const absl::StatusOr<std::shared_ptr<GroupRings>> shared = MakeShared<GroupRings>();
  if (!shared.ok()) return shared.status();
  GroupRings& rings = **shared;
  const absl::StatusOr<Child> child =
      StartPeer(cpus, [&]() -> int { EchoGroups(rings, group_size); });
  if (!child.ok()) return child.status();

  Payload request;
  request.set_data(std::string(load.size, 'x'));
  Payload reply;
  uint64_t sent = 0;
  uint64_t collected = 0;
  const bool right = TimeEach(load, report, [&] {
    while (sent < collected + groups) {
      GroupCell& out = rings.requests[++sent % kGroupCells];
      uint8_t* to = out.bytes.data();
      for (int i = 0; i < group_size; ++i) to = PutMessage(request, to);
      out.number.store(sent, std::memory_order_release);
    }
    const GroupCell& in = rings.replies[++collected % kGroupCells];
    in.Await(collected);
    const uint8_t* from = in.bytes.data();
    for (int i = 0; i < group_size; ++i) {
      from = TakeMessage(reply, from);
      if (reply.data() != request.data()) return false;
    }
    return true;
  });
  report.transport = "bare ring with protobuf";
  report.depth = groups * group_size;
  report.calls *= group_size;
  return right ? absl::OkStatus() : absl::DataLossError("a reply differs from its request");
}

}  // namespace darpc::bench
