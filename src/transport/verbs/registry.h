#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "src/base/clock.h"
#include "src/base/segment.h"
#include "src/transport/verbs/pin.h"

namespace darpc::internal::verbs {

class Instance;
class ProtectionDomain;

// The Segments that are registered in one protection domain, for all of its connections. It is a
// part of the Instance, and keeps that alive while it has memory of the application's.
class Registry final : private Segment::Device {
 public:
  explicit Registry(ProtectionDomain& domain) : domain_(domain) {}

  // From any thread. Null if it was refused a moment ago, and empty if it is time to `Add` it. A
  // region is valid while its Segment lives.
  std::optional<ibv_mr*> Find(const Segment& segment) const;

  // On the manager's thread.

  void Add(Segment& segment);

  // The device has failed, so nothing but its connections may keep it.
  void Abandon();

 private:
  struct Entry {
    std::unique_ptr<Pin> pin;
    TimePoint next_try;  // Without one.
  };

  void Forget(const Segment& segment) override;

  ProtectionDomain& domain_;
  std::shared_ptr<Instance> keep_alive_;
  size_t of_application_ = 0;
  bool abandoned_ = false;

  mutable std::mutex mutex_;
  absl::flat_hash_map<const Segment*, Entry> entries_;
};

}  // namespace darpc::internal::verbs
