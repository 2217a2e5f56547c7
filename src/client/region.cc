#include "darpc/region.h"

#include <vector>

#include "src/client/per_core_channels.h"

namespace darpc {

absl::StatusOr<Region> Region::Open(const Channel& channel, std::string_view handle) {
  if (internal::PrivateAccess::ImplOf(channel)->speaks_only_grpc()) {
    return absl::UnimplementedError("gRPC cannot carry regions; put the bytes in a message");
  }
  internal::Offer offer;
  internal::ByteReader reader(internal::AsBytes(handle));
  if (!reader.Get(offer.id, offer.size, offer.access) || !reader.rest().empty() ||
      !internal::IsAccess(offer.access)) {
    return absl::InvalidArgumentError("these bytes are not the handle of a Grant");
  }
  return internal::PrivateAccess::Make<Region>(internal::LocalImplOf(channel), offer);
}

Future<> Region::Start(internal::Direction direction, std::span<const Piece> pieces,
                       absl::Duration timeout) const {
  std::vector<internal::TransferSpec> specs;
  specs.reserve(pieces.size());
  for (const auto& [offset, buffer] : pieces)
    specs.push_back({offer_.id, direction, offset, buffer});
  return initiator_->Start(specs, timeout);
}

}  // namespace darpc
