#include "bench/floor/floor.h"

#include "bench/floor/kinds.h"

namespace darpc::bench {
namespace {

absl::Status PinIfGiven(std::optional<int> cpu) { return cpu ? PinTo(*cpu) : absl::OkStatus(); }

}  // namespace

absl::StatusOr<Child> StartPeer(const Cpus& cpus, absl::FunctionRef<int()> answer) {
  // The child inherits its CPU, so that a bad CPU number is an error here and not a hang.
  if (absl::Status pinned = PinIfGiven(cpus.other); !pinned.ok()) return pinned;
  absl::StatusOr<Child> child = Child::Start(answer);
  if (absl::Status pinned = PinIfGiven(cpus.own); !pinned.ok()) return pinned;
  return child;
}

absl::Status RunFloor(const Floor& floor, const Load& load, const Cpus& cpus, Report& report) {
  if (load.size == 0) return absl::InvalidArgumentError("a floor needs a --size above zero");
  if (absl::Status pinned = PinIfGiven(cpus.own); !pinned.ok()) return pinned;
  report.size = load.size;
  switch (floor.kind) {
    case Floor::Kind::kProtobuf:
      return RunProtobufRing(load, cpus, report);
    case Floor::Kind::kTwoCopy:
      return RunTwoCopyRing(load, cpus, report);
    case Floor::Kind::kSockets:
      return RunSockets(load, cpus, floor.peer, report);
    case Floor::Kind::kCopy:
      return RunCopy(load, report);
    case Floor::Kind::kFdatasync:
      return RunFdatasync(load, floor.directory, report);
    case Floor::Kind::kPingPong:
      break;
  }
  return RunPingPong(load, cpus, report);
}

}  // namespace darpc::bench
