#include "tests/protocol/fuzz/bulk_actions.h"

#include <google/protobuf/wrappers.pb.h>

#include "darpc/stream.h"

namespace darpc::internal::harness {
namespace {

using Text = google::protobuf::BytesValue;

constexpr uint64_t kLargest = 600;

uint64_t AnySize(Input& input) {
  // Sizes often repeat, so that a length and the bytes that follow it agree.
  return input.ConsumeBool() ? 100 : input.ConsumeIntegralInRange<uint64_t>(0, kLargest);
}

Buffer AnyBuffer(Input& input) { return Buffer::FromString(std::string(AnySize(input), 'b')); }
Access AnyAccess(Input& input) { return Access{input.ConsumeIntegralInRange<uint8_t>(1, 3)}; }

// The peer numbers its offers from zero.
OfferId AnyOfThePeers(Input& input) {
  return OfferId{input.ConsumeIntegralInRange<uint64_t>(0, 3)};
}

template <typename T>
const T* AnyOf(const std::vector<T>& items, Input& input) {
  const auto age = input.ConsumeIntegralInRange<size_t>(0, 3);
  return age < items.size() ? &items[items.size() - 1 - age] : nullptr;
}

}  // namespace

OwnedFrame BulkActions::Plausible(Ticket call, Input& input) const {
  const OfferId* const own = AnyOf(offers_, input);
  const Ticket ours = own != nullptr ? AsTicket(*own) : Ticket();
  const Ticket theirs = AsTicket(AnyOfThePeers(input));
  const uint8_t more = input.ConsumeBool() ? FrameHeader::kMore : 0;
  const std::string bytes(AnySize(input) % 201, 'p');
  const FrameType type{input.ConsumeIntegralInRange(static_cast<uint8_t>(FrameType::kTrim),
                                                    static_cast<uint8_t>(FrameType::kDone))};
  switch (type) {
    case FrameType::kTrim:
      return {type, 0, {}, Fields(input.ConsumeIntegral<uint16_t>())};
    case FrameType::kMessage:
      return more != 0 ? LargeHead({type, 0, call}, AnySize(input))
                       : OwnedFrame{type, 0, call, bytes};
    case FrameType::kWindow:
      return {type, 0, call, Fields(AnySize(input))};
    case FrameType::kOffer:
      return {type, more, theirs, Fields(kLargest, AnyAccess(input))};
    case FrameType::kKey:
    case FrameType::kRevoke:
    case FrameType::kData:
      return {type, 0, theirs, bytes};
    case FrameType::kDone:
      return {type, more != 0 ? FrameHeader::kNotRun : uint8_t{0}, theirs};
    case FrameType::kReleased:
    case FrameType::kRead:
      return {type, 0, ours, Fields(AnySize(input) / 8, AnySize(input))};
    case FrameType::kWrite:
      return {type, more, ours, Fields(AnySize(input) / 8) + bytes};
    default:
      return {type, 0, call, bytes};
  }
}

void BulkActions::Act(Endpoint& endpoint, Input& input) {
  const OfferId* const offer = AnyOf(offers_, input);
  const std::shared_ptr<Stream>* const stream = AnyOf(streams_, input);
  Text text;
  switch (input.ConsumeIntegralInRange(0, 6)) {
    case 0:
      return offers_.push_back(endpoint.bulk().offers.Open(AnyBuffer(input), AnyAccess(input)).id);
    case 1:
      if (offer == nullptr) return;
      ++revoking_;
      return endpoint.bulk().offers.Revoke(*offer, [this] { --revoking_; });
    case 2: {
      const auto transfer = std::make_shared<Transfer>(
          endpoint.loop().shared_from_this(),
          TransferSpec{AnyOfThePeers(input), Direction{input.ConsumeBool()}, AnySize(input),
                       AnyBuffer(input)},
          After(endpoint.loop().clock().Now(), AnyPause(input)));
      transfers_.emplace_back(transfer->MakeHandle());
      return endpoint.bulk().transfers.Start(transfer);
    }
    case 3:
      text.set_value(std::string(AnySize(input), 't'));
      if (stream != nullptr) (*stream)->TryWrite(text).IgnoreError();
      return;
    case 4:
      if (stream != nullptr) Reader<Text>(*stream).Read().Detach();
      return;
    case 5:
      if (stream != nullptr) (*stream)->CloseWrites().Detach();
      return;
    default:
      if (!transfers_.empty()) transfers_.back().Cancel();
  }
}

std::unique_ptr<CallExtras> BulkActions::AnyExtras(TestEnv& env, Input& input) {
  auto extras = std::make_unique<CallExtras>();
  for (int count = input.ConsumeIntegralInRange(0, 2); count > 0; --count) {
    extras->attachments.push_back({AnyBuffer(input), AnyAccess(input)});
  }
  if (input.ConsumeBool()) {
    extras->stream = std::make_shared<Stream>(env.loop().shared_from_this(), kMessageLimit,
                                              Side::kClient, Streaming::kBoth);
    Add(extras->stream);
  }
  return extras;
}

void BulkActions::Finish() {
  Check(revoking_ == 0, "every revoke completes");
  for (Future<>& transfer : transfers_)
    Check(internal::PrivateAccess::HandleOf(transfer)->done(), "every transfer ends");
  for (const auto& stream : streams_) stream->End(absl::CancelledError());
}

}  // namespace darpc::internal::harness
