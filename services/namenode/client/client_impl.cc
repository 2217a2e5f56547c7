#include "services/namenode/client/client_impl.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "services/namenode/common/datanode_options.h"
#include "services/namenode/common/identity.h"
#include "services/namenode/common/leader_finder.h"

namespace namenode {
namespace {

// When there are this many channels to datanodes, the unused channels are closed.
constexpr size_t kMaxCachedChannels = 256;

// Reads and writes continue in callbacks, where a full queue would refuse them. Their buffers
// already bound their number.
constexpr int kMaxQueuedForDatanode = 1 << 20;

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

// A NameNode that stands by may soon lead, and so may any NameNode of a list.
absl::StatusOr<darpc::Channel> ConnectToLeader(std::string_view address,
                                               const darpc::ChannelOptions& options,
                                               absl::Duration timeout) {
  constexpr absl::Duration kPause = absl::Milliseconds(50);
  for (const absl::Time deadline = absl::Now() + timeout;; absl::SleepFor(kPause)) {
    absl::StatusOr<darpc::Channel> channel = darpc::Channel::Connect(address, options);
    const absl::Status& why = channel.status();
    const bool may_change = NamesSeveralNameNodes(address)
                                ? absl::IsUnavailable(why) || absl::IsDeadlineExceeded(why)
                                : absl::IsUnavailable(why) && darpc::ConnectFailureOf(why) ==
                                                                  darpc::ConnectFailure::kRejected;
    if (!may_change || absl::Now() + kPause >= deadline) return channel;
  }
}

}  // namespace

absl::StatusOr<std::shared_ptr<ClientImpl>> ClientImpl::Connect(std::string_view address,
                                                                ClientOptions options) {
  if (absl::Status valid = CheckClientOptions(options); !valid.ok()) return valid;
  Greeting greeting;
  greeting.set_host(options.host.empty() ? ThisHostName() : options.host);
  options.channel.greeting = greeting.SerializeAsString();

  auto leases = std::make_shared<internal::LeaseTable>();
  darpc::ChannelOptions to_namenode = options.channel;
  to_namenode.on_state_change =
      [leases, user_callback = options.channel.on_state_change](darpc::ChannelState state) {
        // Leases end with their connection.
        if (state != darpc::ChannelState::kReady) leases->Clear();
        if (user_callback) user_callback(state);
      };
  PrepareToFindLeader(address, to_namenode);
  const absl::StatusOr<darpc::Channel> channel =
      ConnectToLeader(address, to_namenode, options.timeout);
  if (!channel.ok()) return channel.status();
  return std::make_shared<ClientImpl>(*channel, std::move(options), std::move(leases),
                                      NamesSeveralNameNodes(address));
}

ClientImpl::ClientImpl(const darpc::Channel& channel, ClientOptions options,
                       std::shared_ptr<internal::LeaseTable> leases, bool waits_for_leader)
    : channel_(channel),
      namenode_(channel),
      options_(std::move(options)),
      leases_(std::move(leases)),
      waits_for_leader_(waits_for_leader) {}

// Channels are opened and closed outside the lock, since either may run callbacks.
absl::StatusOr<std::shared_ptr<internal::DatanodeChannel>> ClientImpl::ChannelTo(
    const std::string& address) {
  {
    const MutexLock lock(mutex_);
    if (const auto found = peers_.find(address); found != peers_.end()) return found->second;
  }
  darpc::ChannelOptions options = ForDatanodes(options_.channel);
  options.max_queued_calls = kMaxQueuedForDatanode;
  const absl::StatusOr<darpc::Channel> channel = darpc::Channel::Connect(address, options);
  if (!channel.ok()) return channel.status();
  const auto peer = std::make_shared<internal::DatanodeChannel>(*channel, timeout());

  std::vector<std::shared_ptr<internal::DatanodeChannel>> unused;
  const MutexLock lock(mutex_);
  if (peers_.size() >= kMaxCachedChannels) {
    for (auto& [other, kept] : peers_) {
      if (kept.use_count() == 1) unused.push_back(std::move(kept));
    }
    absl::erase_if(peers_, [](const auto& entry) { return entry.second == nullptr; });
  }
  return peers_.try_emplace(address, peer).first->second;
}

bool ClientImpl::IsAvoided(const std::string& address) {
  const MutexLock lock(mutex_);
  const auto found = peers_.find(address);
  return found != peers_.end() && found->second->is_avoided();
}

absl::Status ClientImpl::ScheduleLeaseRenewal() {
  const std::optional<internal::Instant> due = leases_->PlanRenewal();
  if (!due) return absl::OkStatus();
  absl::Status planned = timer_.RunAt(*due, [weak = weak_from_this(), due = *due] {
    if (const std::shared_ptr<ClientImpl> self = weak.lock()) self->RenewLeases(due);
  });
  if (!planned.ok()) leases_->CancelPlan();
  return planned;
}

void ClientImpl::RenewLeases(internal::Instant planned) {
  const std::optional<internal::LeaseTable::Renewal> renewal = leases_->TakeRenewal(planned);
  if (!renewal) return;
  ScheduleLeaseRenewal().IgnoreError();  // This is the timer's thread, so it has started.
  namenode_.RenewLeases(renewal->request, prompt_options())
      .Then([leases = leases_,
             last_serial = renewal->last_serial](const absl::StatusOr<RenewLeasesReply>& reply) {
        if (reply.ok()) leases->RemoveEnded(*reply, last_serial);
      });
}

// darpc also gives UNAVAILABLE when there is no connection, or it has just been lost.
bool ClientImpl::IsRetryable(const absl::Status& status) const {
  return absl::IsUnavailable(status) && darpc::MayHaveRun(status) &&
         (waits_for_leader_ || channel_.state() == darpc::ChannelState::kReady);
}

}  // namespace namenode
