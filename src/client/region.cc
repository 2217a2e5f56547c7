#include "darpc/region.h"

#include <vector>

#include "src/client/per_core_channels.h"
#include "src/protocol/transfer_scheduler.h"

namespace darpc {
namespace internal {
namespace {

// What the copies of a client's Region share.
class OpenGrant final : public TransferInitiator {
 public:
  OpenGrant(std::shared_ptr<ChannelImpl> channel, OfferId offer)
      : channel_(std::move(channel)), offer_(offer) {}

  ~OpenGrant() {
    channel_->loop().Run([channel = channel_, offer = offer_] {
      if (const auto transfers = channel->FindTransfers(offer); transfers.ok())
        (*transfers)->OnRegionDropped(offer);
    });
  }

  Future<> Start(std::span<TransferSpec> specs, absl::Duration timeout) override {
    return Transfer::Start(
        channel_->loop().shared_from_this(), specs, timeout,
        [channel = channel_](OfferId offer) { return channel->FindTransfers(offer); });
  }

 private:
  const std::shared_ptr<ChannelImpl> channel_;
  const OfferId offer_;
};

}  // namespace
}  // namespace internal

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
  return internal::PrivateAccess::Make<Region>(
      std::make_shared<internal::OpenGrant>(internal::LocalImplOf(channel), offer.id), offer);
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
