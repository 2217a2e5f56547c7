#include "src/client/balancer.h"

#include <algorithm>
#include <functional>
#include <map>

#include "src/base/errors.h"
#include "src/base/hash.h"
#include "src/base/log.h"
#include "src/base/random.h"
#include "src/client/channel_impl.h"

namespace darpc::internal {
namespace {

constexpr Duration kShortestWarmUp = std::chrono::milliseconds(100);
constexpr Duration kLongestWarmUp = std::chrono::seconds(1);

}  // namespace

Balancer::Balancer(ChannelImpl& channel)
    : channel_(channel),
      random_state_(RandomBetween(0, INT64_MAX)),
      warm_up_timer_([this] {
        warm_ = true;
        channel_.OnServersChanged();
      }),
      removal_timer_(
          [this] { std::erase_if(all_, [](const auto& each) { return each->finished(); }); }) {}

// The set of servers.

void Balancer::SetServers(std::span<const Address> addresses) {
  std::multimap<std::string, Backend*> known;
  for (const auto& backend : all_) known.emplace(backend->address(), backend.get());
  std::vector<Backend*> before = std::exchange(listed_, {});
  std::vector<Backend*> added;
  for (const Address& address : addresses) {
    const auto [first, last] = known.equal_range(address.ToString());
    const auto kept = std::find_if(
        first, last, [&](const auto& each) { return each.second->TryRejoin(address); });
    if (kept != last) {
      listed_.push_back(known.extract(kept).mapped());
    } else {
      added.push_back(all_.emplace_back(std::make_unique<Backend>(channel_, address)).get());
      listed_.push_back(added.back());
    }
  }
  std::ranges::sort(before);
  for (const auto& [address, backend] : known) {
    if (std::ranges::binary_search(before, backend)) backend->Leave();
  }
  if (!added.empty() && std::ranges::none_of(listed_, &Backend::ready)) {
    warm_ = false;
    warm_up_start_ = channel_.loop().clock().Now();
  }
  for (Backend* const backend : added) backend->Connect();
}

void Balancer::Close() {
  for (const auto& backend : all_) backend->Close();
  usable_.clear();
  sharing_ = 0;
  warm_up_timer_.Stop();
  removal_timer_.Stop();
}

bool Balancer::finished() const { return std::ranges::all_of(all_, &Backend::finished); }

void Balancer::RemoveFinishedLater() {
  if (std::ranges::none_of(all_, &Backend::finished)) return;
  channel_.loop().SetTimer(removal_timer_, channel_.loop().clock().Now());
}

void Balancer::Update(bool list_is_complete) {
  for (const auto& backend : all_) backend->Update();
  RemoveFinishedLater();
  usable_.clear();
  if (!IsWarmingUp(list_is_complete)) {
    std::ranges::copy_if(listed_, std::back_inserter(usable_), &Backend::ready);
  }
  if (!std::ranges::all_of(usable_, &Backend::set_aside))
    std::erase_if(usable_, std::mem_fn(&Backend::set_aside));
  const bool failover = channel_.options().balancing == Balancing::kFailover;
  sharing_ = failover ? std::min<size_t>(usable_.size(), 1) : usable_.size();
}

// A server must not get the first calls and keys of the others just because it connected faster. So
// once it is ready, the others get twice as long again as it took. The upper bound is for a
// server that took long only because it was not yet listening, or was a standby.
bool Balancer::IsWarmingUp(bool list_is_complete) {
  if (warm_) return false;
  const bool any_ready = std::ranges::any_of(listed_, &Backend::ready);
  warm_ = any_ready && list_is_complete && std::ranges::none_of(listed_, &Backend::on_first_try);
  if (warm_ || !any_ready) {
    warm_up_timer_.Stop();
  } else if (!warm_up_timer_.is_set()) {
    const TimePoint now = channel_.loop().clock().Now();
    channel_.loop().SetTimer(
        warm_up_timer_,
        std::min(now + std::clamp(2 * (now - warm_up_start_), kShortestWarmUp, kLongestWarmUp),
                 After(warm_up_start_, channel_.options().connect_timeout)));
  }
  return !warm_;
}

// Picking.

absl::StatusOr<Backend*> Balancer::Route(const Call& call) {
  if (call.send_to.has_value()) return Find(*call.send_to);
  if (usable_.empty()) return nullptr;
  if (channel_.options().picker) return AskPicker(call);
  return call.has_key ? OwnerOf(call.key_hash) : nullptr;
}

// This is rendezvous hashing. A key belongs to the server that scores highest for it, so it moves
// only when that server goes, or a server with a higher score comes. The index takes the place of
// each score's lowest bits, because a branch on the scores could not be predicted.
Backend* Balancer::OwnerOf(uint64_t key_hash) const {
  constexpr uint64_t kIndexMask = (1 << 20) - 1;
  uint64_t best = 0;
  for (size_t index = 0; index < usable_.size(); ++index) {
    best = std::max(best, (MixBits(key_hash ^ usable_[index]->hash()) & ~kIndexMask) | index);
  }
  return usable_[best & kIndexMask];
}

absl::StatusOr<Backend*> Balancer::Find(const ServerId& server) const {
  for (const auto& backend : all_) {
    if (backend->address() == server.address() && !backend->draining()) return backend.get();
  }
  return absl::UnavailableError(
      Cat(server.address(), " is not one of the channel's servers (send_to)"));
}

absl::StatusOr<Backend*> Balancer::AskPicker(const Call& call) {
  size_t index = 0;
  try {
    picker_input_.clear();
    for (const Backend* backend : usable_)
      picker_input_.push_back({backend->address(), backend->calls_in_flight()});
    index = channel_.options().picker({call.method->name,
                                       call.has_key ? std::optional(call.key_hash) : std::nullopt,
                                       picker_input_});
  } catch (...) {
    return ExceptionStatus("the picker");
  }
  if (index < usable_.size()) return usable_[index];
  return absl::InternalError(
      Cat("the picker chose server ", index, ", but the servers are 0 to ", usable_.size() - 1));
}

size_t Balancer::Pick(const Call& call) {
  if (sharing_ <= 1) return 0;
  const auto after = [this](size_t index) { return index + 1 < sharing_ ? index + 1 : 0; };
  size_t index = turn_ = after(turn_);
  if (channel_.options().balancing == Balancing::kLeastLoaded) {
    index = Random(sharing_);
    const size_t other = (index + 1 + Random(sharing_ - 1)) % sharing_;
    if (usable_[other]->calls_in_flight() < usable_[index]->calls_in_flight()) index = other;
  }
  const bool failed_there = call.retries > 0 && usable_[index]->hash() == call.failed_on;
  return failed_there ? after(index) : index;
}

Backend& Balancer::PickAnother(Backend& taken) {
  if (usable_.empty()) return taken;
  const size_t index =
      channel_.options().balancing == Balancing::kFailover ? 0 : Random(usable_.size());
  return *usable_[usable_[index] != &taken ? index : (index + 1) % usable_.size()];
}

// This is SplitMix64. `RandomBetween` would make a system call.
size_t Balancer::Random(size_t bound) {
  return MixBits(random_state_ += 0x9e3779b97f4a7c15) % bound;
}

}  // namespace darpc::internal
