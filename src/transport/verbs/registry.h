#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "darpc/internal/mutex.h"
#include "src/base/clock.h"
#include "src/base/segment.h"
#include "src/transport/verbs/pin.h"

namespace darpc::internal::verbs {

class Instance;
class ProtectionDomain;

// Caches the registrations of Segments in one ProtectionDomain, which owns it. It keeps the
// Instance alive while any of the application's memory is registered.
class Registry final : private Segment::Device {
 public:
  explicit Registry(ProtectionDomain& domain) : domain_(domain) {}

  // Returns null if registration failed a moment ago, and nothing if it is time to call `Add`. A
  // region is valid while its Segment lives. Any thread may call this.
  std::optional<ibv_mr*> Find(const Segment& segment) const;

  // Only the manager thread may call this.

  void Add(Segment& segment);

  // Stops keeping the Instance alive, because its device has failed.
  void Abandon();

 private:
  struct Entry {
    std::unique_ptr<Pin> pin;
    TimePoint next_try;  // It applies while `pin` is null.
  };

  bool Contains(const Segment& segment) const;
  void Forget(const Segment& segment) override;

  ProtectionDomain& domain_;
  std::shared_ptr<Instance> keep_alive_;
  size_t of_application_ = 0;
  bool abandoned_ = false;

  mutable Mutex mutex_;
  absl::flat_hash_map<const Segment*, Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace darpc::internal::verbs
