#include "src/transport/dial_permit.h"

#include <utility>

#include "absl/container/node_hash_map.h"

namespace darpc::internal {

struct DialPermit::Destination {
  static absl::node_hash_map<std::string, Destination>& All() {
    thread_local absl::node_hash_map<std::string, Destination> all;
    return all;
  }

  int permits = 0;  // It counts those that are granted and those that are not.
  int granted = 0;
  List<DialPermit> queue;
  TimePoint last_success = TimePoint::min();
};

DialPermit::DialPermit(const std::string& address)
    : address_(address), destination_(Destination::All()[address]) {
  ++destination_.permits;
}

DialPermit::~DialPermit() {
  Unlink();
  if (granted_ && destination_.queue.empty()) {
    --destination_.granted;
  } else if (granted_) {
    DialPermit& next = destination_.queue.PopFront();
    next.granted_ = true;
    next.on_granted_();
  }
  if (--destination_.permits == 0) Destination::All().erase(address_);
}

bool DialPermit::Acquire(Closure on_granted) {
  granted_ = destination_.granted < kPerAddress;
  if (granted_) {
    ++destination_.granted;
  } else {
    on_granted_ = std::move(on_granted);
    destination_.queue.PushBack(*this);
  }
  return granted_;
}

void DialPermit::NoteSuccess() { destination_.last_success = SystemClock().Now(); }

TimePoint DialPermit::last_success() const { return destination_.last_success; }

}  // namespace darpc::internal
