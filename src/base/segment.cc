#include "src/base/segment.h"

#include "src/base/manager_thread.h"

namespace darpc::internal {

std::shared_ptr<Segment> Segment::Create(Origin origin, std::span<std::byte> bytes, bool writable,
                                         Closure release) {
  return {new Segment(origin, bytes, writable, std::move(release)), [](Segment* segment) {
            if (segment->inherited()) segment->registrations_ = nullptr;  // They are the parent's.
            segment->registrations() == nullptr ? delete segment : DeleteOnManager()(segment);
          }};
}

Segment::~Segment() {
  delete registrations();
  release_();
}

void Segment::Add(std::unique_ptr<Registration> registration) {
  registration->next_.reset(registrations());
  registrations_.store(registration.release(), std::memory_order_release);
}

}  // namespace darpc::internal
