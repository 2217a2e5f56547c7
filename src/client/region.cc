// Makes the client's Region from the handle of a server's Grant.

#include "darpc/region.h"

#include "src/client/per_core_channels.h"

namespace darpc {

absl::StatusOr<Region> Region::Open(const Channel& channel, std::string_view handle) {
  internal::Offer offer;
  internal::ByteReader reader(internal::AsBytes(handle));
  if (!reader.Get(offer.id, offer.size, offer.access) || !reader.rest().empty() ||
      !internal::IsAccess(offer.access)) {
    return absl::InvalidArgumentError("these bytes are not the handle of a Grant");
  }
  return internal::PrivateAccess::Make<Region>(internal::LocalImplOf(channel), offer);
}

}  // namespace darpc
