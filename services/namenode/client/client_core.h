#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "services/namenode/client/client.h"
#include "services/namenode/client/lease_table.h"
#include "services/namenode/client/peer.h"
#include "services/namenode/client/timer.h"

namespace namenode {

// What the copies of a Client share with its readers, writers and futures. For any thread.
class ClientCore : public std::enable_shared_from_this<ClientCore> {
 public:
  static absl::StatusOr<std::shared_ptr<ClientCore>> Connect(std::string_view address,
                                                             ClientOptions options);

  ClientCore(const darpc::Channel& channel, ClientOptions options,
             std::shared_ptr<internal::LeaseTable> leases);

  const darpc::Channel& channel() const { return channel_; }
  const NameNodeRpc::Stub& namenode() const { return namenode_; }
  absl::Duration timeout() const { return options_.timeout; }
  darpc::CallOptions call_options() const { return {.timeout = timeout()}; }
  internal::LeaseTable& leases() const { return *leases_; }

  // Never blocks: the channel connects in the background.
  absl::StatusOr<std::shared_ptr<internal::Peer>> PeerAt(const std::string& address);

  // Sees to it that what is in `leases()` is renewed in time.
  absl::Status KeepLeases();

  // Repeats `call`, within the timeout, for as long as the NameNode itself answers UNAVAILABLE.
  template <typename Reply>
  darpc::Task<Reply> Persist(absl::AnyInvocable<darpc::Future<Reply>()> call);

 private:
  static constexpr absl::Duration kFirstPause = absl::Milliseconds(1);
  static constexpr absl::Duration kLongestPause = absl::Milliseconds(100);

  bool SaysTryAgain(const absl::Status& status) const;
  void RenewLeases(internal::Instant planned);

  const darpc::Channel channel_;
  const NameNodeRpc::Stub namenode_;
  const ClientOptions options_;
  const std::shared_ptr<internal::LeaseTable> leases_;
  internal::Timer timer_;

  std::mutex mutex_;
  absl::flat_hash_map<std::string, std::shared_ptr<internal::Peer>> peers_;
};

template <typename Reply>
darpc::Task<Reply> ClientCore::Persist(absl::AnyInvocable<darpc::Future<Reply>()> call) {
  const std::shared_ptr<ClientCore> self = shared_from_this();
  const internal::Instant start = internal::Instant::clock::now();
  for (absl::Duration pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
    absl::StatusOr<Reply> reply = co_await call();
    if (!SaysTryAgain(reply.status())) co_return reply;
    const absl::Duration spent = absl::FromChrono(internal::Instant::clock::now() - start);
    if (spent + pause >= timeout()) co_return reply;
    const absl::Status slept = co_await timer_.Sleep(pause);
    if (!slept.ok()) co_return reply;
  }
}

}  // namespace namenode
