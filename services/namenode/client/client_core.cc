#include "services/namenode/client/client_core.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "services/namenode/common/identity.h"

namespace namenode {
namespace {

// At this many channels to datanodes, those that nobody is using are closed.
constexpr size_t kPeersKept = 256;

// Reads and writes go on in callbacks, where a full queue would refuse them. Their buffers bound
// how many there are.
constexpr int kMostQueuedForDatanode = 1 << 20;

absl::Status CheckClientOptions(const ClientOptions& options) {
  if (options.timeout <= absl::ZeroDuration() || options.timeout == absl::InfiniteDuration()) {
    return absl::InvalidArgumentError("timeout is " + absl::FormatDuration(options.timeout) +
                                      "; it must be more than zero, and finite");
  }
  if (options.host.size() > kMaxHostBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("host has ", options.host.size(), " bytes; the limit is ", kMaxHostBytes));
  }
  const darpc::ClientMode mode = options.channel.mode;
  if (options.channel.poller != nullptr ||
      (mode != darpc::ClientMode::kShared && mode != darpc::ClientMode::kActive)) {
    return absl::InvalidArgumentError(
        "channel.mode must be kShared or kActive, with no poller: a lease belongs to one "
        "connection, and is renewed while nobody waits");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<ClientCore>> ClientCore::Connect(std::string_view address,
                                                                ClientOptions options) {
  if (absl::Status sound = CheckClientOptions(options); !sound.ok()) return sound;
  Greeting greeting;
  greeting.set_host(options.host.empty() ? ThisHostName() : options.host);
  options.channel.greeting = greeting.SerializeAsString();

  auto leases = std::make_shared<internal::LeaseTable>();
  darpc::ChannelOptions to_namenode = options.channel;
  to_namenode.on_state_change =
      [leases, tell = options.channel.on_state_change](darpc::ChannelState state) {
        if (state != darpc::ChannelState::kReady) leases->Clear();  // They end with the connection.
        if (tell) tell(state);
      };
  const absl::StatusOr<darpc::Channel> channel =
      darpc::Channel::Connect(address, std::move(to_namenode));
  if (!channel.ok()) return channel.status();
  return std::make_shared<ClientCore>(*channel, std::move(options), std::move(leases));
}

ClientCore::ClientCore(const darpc::Channel& channel, ClientOptions options,
                       std::shared_ptr<internal::LeaseTable> leases)
    : channel_(channel),
      namenode_(channel),
      options_(std::move(options)),
      leases_(std::move(leases)) {}

// Channels are opened and closed outside the lock, since either may run callbacks.
absl::StatusOr<std::shared_ptr<internal::Peer>> ClientCore::PeerAt(const std::string& address) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = peers_.find(address); found != peers_.end()) return found->second;
  }
  darpc::ChannelOptions options = options_.channel;
  options.lazy = true;
  options.max_queued_calls = kMostQueuedForDatanode;
  options.link.bulk_slot_size = options.link.bulk_slot_size.value_or(kBulkSlotSize);
  options.on_state_change = {};
  options.server_core = {};
  const absl::StatusOr<darpc::Channel> channel = darpc::Channel::Connect(address, options);
  if (!channel.ok()) return channel.status();
  const auto peer = std::make_shared<internal::Peer>(*channel, timeout());

  std::vector<std::shared_ptr<internal::Peer>> unused;
  const std::lock_guard lock(mutex_);
  if (peers_.size() >= kPeersKept) {
    for (auto& [other, kept] : peers_) {
      if (kept.use_count() == 1) unused.push_back(std::move(kept));
    }
    absl::erase_if(peers_, [](const auto& entry) { return entry.second == nullptr; });
  }
  return peers_.try_emplace(address, peer).first->second;
}

absl::Status ClientCore::KeepLeases() {
  const std::optional<internal::Instant> due = leases_->PlanRenewal();
  if (!due) return absl::OkStatus();
  absl::Status planned = timer_.RunAt(*due, [weak = weak_from_this(), due = *due] {
    if (const std::shared_ptr<ClientCore> self = weak.lock()) self->RenewLeases(due);
  });
  if (!planned.ok()) leases_->CancelPlan();
  return planned;
}

void ClientCore::RenewLeases(internal::Instant planned) {
  const std::optional<internal::LeaseTable::Renewal> renewal = leases_->TakeRenewal(planned);
  if (!renewal) return;
  KeepLeases().IgnoreError();  // This is the timer's thread, so it has started.
  namenode_.RenewLeases(renewal->request, call_options())
      .Then([leases = leases_,
             last_serial = renewal->last_serial](const absl::StatusOr<RenewLeasesReply>& reply) {
        if (reply.ok()) leases->RemoveEnded(*reply, last_serial);
      });
}

// darpc gives the same code when there is no connection, or it has just been lost.
bool ClientCore::SaysTryAgain(const absl::Status& status) const {
  return absl::IsUnavailable(status) && darpc::MayHaveRun(status) &&
         channel_.state() == darpc::ChannelState::kReady;
}

}  // namespace namenode
