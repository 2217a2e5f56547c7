#pragma once

#include <memory>
#include <optional>

#include "absl/functional/any_invocable.h"
#include "src/base/list.h"
#include "src/base/segment.h"
#include "src/transport/verbs/pin.h"

namespace darpc::internal::verbs {

class ProtectionDomain;

// The registrations of Segments in one ProtectionDomain, which owns it. Each registration is stored
// in its Segment and keeps the Instance alive. Only the manager thread may use it, except for
// `Find`.
class RegistrationCache {
 public:
  // It is valid while its Segment lives.
  struct Region {
    ibv_mr* mr = nullptr;  // It is null if registration failed a moment ago.
    bool bindable = false;
  };

  using Done = absl::AnyInvocable<void(const absl::Status&)>;

  explicit RegistrationCache(ProtectionDomain& domain) : domain_(domain) {}
  ~RegistrationCache();

  // Returns nothing if it is time to call `Add`. It takes no lock.
  std::optional<Region> Find(const Segment& segment) const;

  // `done` runs on the manager thread, perhaps at once.
  void Add(std::shared_ptr<Segment> segment, Done done);

  // Tells the pool's Segments whether the device has any connection.
  void SetDeviceIdle(bool idle);

  // Stops keeping the Instance alive, because its device has failed.
  void Abandon();

 private:
  class Entry;

  Entry* EntryOf(const Segment& segment) const;

  ProtectionDomain& domain_;
  List<Entry> entries_;
};

}  // namespace darpc::internal::verbs
