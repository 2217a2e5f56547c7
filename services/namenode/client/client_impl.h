#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "darpc/namenode/client.h"
#include "services/namenode/client/datanode_channel.h"
#include "services/namenode/client/lease_table.h"
#include "services/namenode/client/timer.h"
#include "services/namenode/common/mutex.h"
#include "services/namenode/common/protocol.h"

namespace namenode {

// The channels, leases and timer behind a Client. The copies of the Client share its ownership with
// their readers, writers and futures. Any thread may call it.
class ClientImpl : public std::enable_shared_from_this<ClientImpl> {
 public:
  static absl::StatusOr<std::shared_ptr<ClientImpl>> Connect(std::string_view address,
                                                             ClientOptions options);

  ClientImpl(const darpc::Channel& channel, ClientOptions options,
             std::shared_ptr<internal::LeaseTable> leases, bool waits_for_leader);

  const darpc::Channel& channel() const { return channel_; }
  const NameNodeRpc::Stub& namenode() const { return namenode_; }
  absl::Duration timeout() const { return options_.timeout; }

  // A call to the NameNode waits out a takeover. A call about a lease or a reader does not, since
  // those end with their connection, and nor does a call to a datanode.
  darpc::CallOptions call_options() const {
    return {.timeout = timeout(), .wait_for_ready = waits_for_leader_};
  }
  darpc::CallOptions prompt_options() const { return {.timeout = timeout()}; }

  uint64_t NewReaderId() { return ++last_reader_id_; }
  internal::LeaseTable& leases() const { return *leases_; }

  // Never blocks: the channel connects in the background.
  absl::StatusOr<std::shared_ptr<internal::DatanodeChannel>> ChannelTo(const std::string& address);

  // Whether the datanode at this address has lately failed to answer.
  bool IsAvoided(const std::string& address);

  // Makes sure that a renewal of `leases()` is scheduled.
  absl::Status ScheduleLeaseRenewal();

  // Repeats `call`, within the timeout, for as long as the NameNode itself answers UNAVAILABLE.
  // With `only_if_unchanged`, the answer must also say that the call has changed nothing.
  template <typename Reply>
  darpc::Task<Reply> RetryWhileUnavailable(absl::AnyInvocable<darpc::Future<Reply>()> call,
                                           bool only_if_unchanged = false);

 private:
  static constexpr absl::Duration kFirstPause = absl::Milliseconds(1);
  static constexpr absl::Duration kMaxPause = absl::Milliseconds(100);

  bool IsRetryable(const absl::Status& status) const;
  void RenewLeases(internal::Instant planned);

  const darpc::Channel channel_;
  const NameNodeRpc::Stub namenode_;
  const ClientOptions options_;
  const std::shared_ptr<internal::LeaseTable> leases_;
  const bool waits_for_leader_;
  std::atomic<uint64_t> last_reader_id_ = 0;
  internal::Timer timer_;

  Mutex mutex_;
  absl::flat_hash_map<std::string, std::shared_ptr<internal::DatanodeChannel>> peers_
      ABSL_GUARDED_BY(mutex_);
};

template <typename Reply>
darpc::Task<Reply> ClientImpl::RetryWhileUnavailable(
    absl::AnyInvocable<darpc::Future<Reply>()> call, bool only_if_unchanged) {
  const std::shared_ptr<ClientImpl> self = shared_from_this();
  const internal::Instant start = internal::Instant::clock::now();
  for (absl::Duration pause = kFirstPause;; pause = std::min(2 * pause, kMaxPause)) {
    absl::StatusOr<Reply> reply = co_await call();
    if (!IsRetryable(reply.status())) co_return reply;
    if (only_if_unchanged && !reply.status().GetPayload(kNoRoomYet)) co_return reply;
    const absl::Duration spent = absl::FromChrono(internal::Instant::clock::now() - start);
    if (spent + pause >= timeout()) co_return reply;
    const absl::Status slept = co_await timer_.Sleep(pause);
    if (!slept.ok()) co_return reply;
  }
}

}  // namespace namenode
