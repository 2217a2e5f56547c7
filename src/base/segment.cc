#include "src/base/segment.h"

#include "src/base/manager_thread.h"

namespace darpc::internal {

std::shared_ptr<Segment> Segment::Create(Origin origin, std::span<std::byte> bytes, bool writable,
                                         Closure release) {
  return {new Segment(origin, bytes, writable, std::move(release)), [](Segment* segment) {
            if (segment->inherited()) segment->devices_.clear();  // They belong to the parent.
            segment->devices_.empty() ? delete segment : DeleteOnManager()(segment);
          }};
}

Segment::~Segment() {
  for (const std::weak_ptr<Device>& device : devices_) {
    if (const std::shared_ptr<Device> alive = device.lock()) alive->Forget(*this);
  }
  release_();
}

bool Segment::AddDevice(std::weak_ptr<Device> device) {
  const bool first = devices_.empty();
  std::erase_if(devices_, [](const std::weak_ptr<Device>& old) { return old.expired(); });
  devices_.push_back(std::move(device));
  return first;
}

}  // namespace darpc::internal
