#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "darpc/interceptor.h"
#include "darpc/internal/private_access.h"
#include "darpc/key.h"
#include "darpc/metadata.h"
#include "darpc/options.h"
#include "darpc/region.h"
#include "darpc/transport.h"

namespace darpc {

class Context;
class Poller;

struct CallOptions {
  // After this long the call ends with DEADLINE_EXCEEDED, wherever it is. The server learns of it.
  absl::Duration timeout = absl::InfiniteDuration();

  // At full queue depth, end with RESOURCE_EXHAUSTED instead of waiting for a place.
  bool refuse_when_full = false;

  // With no server in reach, wait for one instead of ending with UNAVAILABLE.
  bool wait_for_ready = false;

  // The call on whose behalf a handler makes this one, which then ends by the parent's deadline
  // too, and is cancelled with it. It need live only until the stub returns.
  const Context* parent = nullptr;

  // Goes with the request. It need live only until the stub returns.
  const Metadata* metadata = nullptr;

  // Gets the handler's `reply_metadata()` when the outcome is taken, be that a reply or an error.
  Metadata* reply_metadata = nullptr;

  // Memory that the handler may read or write until it answers. The list need live only until the
  // stub returns. Once the call has its outcome, nothing touches them. After a timeout or a cancel
  // on rdma, the outcome may wait up to `LinkOptions::revoke_grace` for that.
  std::span<const Attachment> attachments = {};
};
static_assert(std::is_trivially_destructible_v<CallOptions>,
              "GCC 12 destroys a braced argument of a co_await twice");

enum class ChannelState {
  kConnecting,   // No connection yet, or it has just ended.
  kReady,        // Calls can be sent.
  kUnavailable,  // The last try of every address failed. The channel keeps trying.
  kClosed,       // For good.
};

// How a channel with several addresses picks one for a call.
enum class Balancing {
  kFailover,    // The first in the list that is up.
  kRoundRobin,  // Each that is up, in turn.
};

// Who polls for a channel.
enum class ClientMode {
  // A thread that waits for a future does, so a call needs no hand-off. One of the library's
  // threads steps in for callbacks, and when nobody waits.
  kShared,

  // One of the library's threads does, always. Callers only hand calls over and wait.
  kActive,

  // No thread of the library's does, so the channel gets on only while a thread waits for one of
  // its futures, or calls `Poll` on its Poller.
  kPassive,

  // For nested calls. Each core of a server that uses the channel gets a connection of its own,
  // opened by its first call and polled by that core, with no hand-off and no lock. There, `state`
  // and `connection` tell of that connection. For all other threads the channel is kShared.
  kPerCore,
};

struct ChannelOptions {
  // Bytes for the server's accept hook. At most 1,024, and they must fit in a slot.
  std::string greeting = {};

  // Bounds each try to connect, from the name lookup to the server's welcome. 1 ms to 1 h.
  absl::Duration connect_timeout = absl::Seconds(5);

  // Have `Connect` return at once, and connect in the background.
  bool lazy = false;

  // The most calls in flight on a connection; the server may lower it. 1 to 65,536.
  int queue_depth = 256;

  // The most calls that wait in the channel for a place. Beyond it a stub blocks its caller until
  // there is room or the call's deadline passes; in a callback or handler, which must not block,
  // the call ends with RESOURCE_EXHAUSTED. 1 to 1,048,576.
  int max_queued_calls = 4096;

  // Calls in flight fail within this time once their server stops answering pings, as it does when
  // a handler keeps its core. 10 ms to 1 h.
  absl::Duration liveness_timeout = absl::Seconds(5);

  // The pause between tries to connect starts at the first and doubles up to the second, less a
  // random part of up to half. A waiting call cuts it to the first. Each is 1 ms to 1 h.
  absl::Duration min_backoff = absl::Milliseconds(20);
  absl::Duration max_backoff = absl::Seconds(5);

  Balancing balancing = Balancing::kFailover;

  // Told of each change of state, in order. Runs as a `Future::Then` callback does.
  std::function<void(ChannelState state)> on_state_change = {};

  PollOptions poll = {};
  LinkOptions link = {};

  // Those that an address may use. Empty for all.
  std::vector<Transport> transports = {};

  // The server's core to connect to, from 0 to one less than `ConnectionInfo::server_cores`. Unset:
  // the least loaded. The server's accept hook may overrule it.
  std::optional<int> server_core = {};

  ClientMode mode = ClientMode::kShared;

  // Makes the channel passive, on a Poller that it may share with others and that closes it when it
  // dies. The pointer is used only by `Connect`.
  const Poller* poller = nullptr;

  // Of a serialised message, either way; the server may lower it. 1 to 2,147,483,647.
  int max_message_size = 64 << 20;

  // Both sides prove that they have it, before the greeting is sent. A server with other keys, or
  // with none, gives UNAUTHENTICATED.
  std::optional<Key> key = {};

  std::vector<ClientInterceptor> interceptors = {};
};

// What the two sides of a connection have settled on.
struct ConnectionInfo {
  Transport transport = Transport::kShm;
  Peer peer = {};
  int queue_depth = 0;
  int max_message_size = 0;  // Of a serialised request or reply.

  // Why each faster transport was not used. Empty if there was none to pass over.
  std::string passed_over = {};

  // Which of the server's cores runs the connection, and how many it has.
  int server_core = 0;
  int server_cores = 1;

  int slot_size = 0;
};

namespace internal {
class ChannelImpl;
}

// A client's handle on a server. It outlives its connections, and reconnects by itself. Copies
// share one channel, which any number of threads may use at once. The channel closes when the last
// copy, Stub, Future and Region of it is gone.
class Channel {
 public:
  // `addresses` is "HOST:PORT" after "rdma://", "shm://" or "tcp://", or bare for the
  // fastest transport that reaches the server; or several of these with commas between them.
  // Blocks for at most the connect timeout, so in a callback or handler it has to be lazy.
  static absl::StatusOr<Channel> Connect(std::string_view addresses, ChannelOptions options = {});

  // A move copies, so that there is no such thing as an empty Channel.
  Channel(const Channel&) = default;
  Channel& operator=(const Channel&) = default;

  ChannelState state() const;

  // Blocks until the state is `wanted`. False if `timeout` passes or the channel closes first; in a
  // callback or handler it does not wait.
  bool WaitForState(ChannelState wanted, absl::Duration timeout) const;

  // The connection of the first address that is up, if any is.
  std::optional<ConnectionInfo> connection() const;

  // Ends every call, present and future, with CANCELLED, for all copies. Never blocks.
  void Close() const;

 private:
  friend struct internal::PrivateAccess;

  explicit Channel(std::shared_ptr<internal::ChannelImpl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<internal::ChannelImpl> impl_;
};

}  // namespace darpc
