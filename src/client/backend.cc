#include "src/client/backend.h"

#include <algorithm>
#include <functional>

#include "src/base/hash.h"
#include "src/client/channel_impl.h"

namespace darpc::internal {
namespace {

constexpr Duration kLingerTime = std::chrono::seconds(5);

// A client that has never seen a name with several IP addresses knows its server by the name.
uint64_t HashOf(const Address& address) {
  return StableHash(address.is_only_ip ? JoinHostPort(address.host, address.port)
                                       : address.HostAndPort());
}

}  // namespace

Backend::Backend(ChannelImpl& channel, const Address& address)
    : channel_(channel),
      hash_(HashOf(address)),
      meter_(channel.meters()->AddServer(address.ToString())) {
  const std::vector<std::string>& locals = channel.options().local_addresses;
  const size_t count = std::max<size_t>(channel.options().connections_per_server, locals.size());
  for (size_t index = 0; index < count; ++index) {
    Address own = address;
    if (!locals.empty()) own.local = locals[index % locals.size()];
    subchannels_.push_back(std::make_unique<Subchannel>(channel, *this, index, std::move(own)));
  }
}

// Joining and leaving.

void Backend::Connect() {
  for (const auto& subchannel : subchannels_) subchannel->Connect();
}

void Backend::ShortenBackoff() {
  for (const auto& subchannel : subchannels_) subchannel->ShortenBackoff();
}

void Backend::Leave() {
  membership_ = Membership::kLingering;
  const Duration linger = ready() ? kLingerTime : Duration::zero();
  channel_.loop().SetTimer(linger_, channel_.loop().clock().Now() + linger);
}

bool Backend::TryRejoin(const Address& address) {
  if (draining()) return false;
  hash_ = HashOf(address);
  membership_ = Membership::kListed;
  linger_.Stop();
  return true;
}

void Backend::Drain() {
  membership_ = Membership::kDraining;
  for (const auto& subchannel : subchannels_) subchannel->Drain();
  channel_.OnServersChanged();
}

void Backend::Close() {
  membership_ = Membership::kDraining;
  linger_.Stop();
  for (const auto& subchannel : subchannels_) subchannel->Close();
  Update();
}

// The state of the Subchannels.

bool Backend::finished() const {
  return draining() && std::ranges::all_of(subchannels_, &Subchannel::finished);
}

bool Backend::on_first_try() const {
  return std::ranges::any_of(subchannels_, &Subchannel::on_first_try);
}

bool Backend::FailedSince(uint64_t epoch) const {
  return std::ranges::all_of(subchannels_,
                             [&](const auto& each) { return each->FailedSince(epoch); });
}

absl::Status Backend::failure() const {
  const bool all = std::ranges::none_of(subchannels_, &absl::Status::ok, &Subchannel::failure);
  return all ? subchannels_.front()->failure() : absl::OkStatus();
}

void Backend::Update() {
  usable_.clear();
  for (const auto& subchannel : subchannels_) {
    if (subchannel->ready() != nullptr) usable_.push_back(subchannel.get());
  }
  meter_->connections = static_cast<int>(usable_.size());
  if (!std::ranges::all_of(usable_, &Subchannel::set_aside))
    std::erase_if(usable_, std::mem_fn(&Subchannel::set_aside));
  meter_->state = state();
}

ServerMeter::State Backend::state() const {
  using enum ServerMeter::State;
  if (membership_ != Membership::kListed) return kLeaving;
  if (!ready()) return failure().ok() ? kConnecting : kUnavailable;
  return set_aside() ? kSetAside : kReady;
}

// Picking a Subchannel.

// Subchannels that are equally busy take turns.
std::span<Subchannel* const> Backend::Rank(const Call& call) {
  if (call.send_to.has_value()) {
    const auto same =
        std::ranges::find(usable_, PrivateAccess::ConnectionOf(*call.send_to), &Subchannel::index);
    if (same != usable_.end()) return {same, 1};
  }
  const auto room = [](const Subchannel* each) { return each->ready()->free_capacity(); };
  std::ranges::rotate(usable_, usable_.begin() + 1);
  std::ranges::rotate(usable_, std::ranges::max_element(usable_, {}, room));
  return usable_;
}

size_t Backend::free_capacity() const {
  size_t places = 0;
  for (const Subchannel* subchannel : usable_) places += subchannel->ready()->free_capacity();
  return places;
}

// A connection that the server has paused counts as full.
size_t Backend::calls_in_flight() const {
  size_t depth = 0;
  for (const Subchannel* subchannel : usable_) depth += subchannel->ready()->queue_depth();
  return depth - free_capacity();
}

}  // namespace darpc::internal
