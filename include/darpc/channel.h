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
#include "darpc/balancing.h"
#include "darpc/interceptor.h"
#include "darpc/internal/call.h"
#include "darpc/internal/private_access.h"
#include "darpc/key.h"
#include "darpc/metadata.h"
#include "darpc/options.h"
#include "darpc/region.h"
#include "darpc/retry.h"
#include "darpc/tls.h"
#include "darpc/transport.h"

namespace darpc {

class Context;
class Poller;

struct CallOptions {
  // After this long the call ends with DEADLINE_EXCEEDED, whether it is queued or in flight. The
  // server is told the deadline.
  absl::Duration timeout = absl::InfiniteDuration();

  // If true, a call at full queue depth ends with RESOURCE_EXHAUSTED instead of waiting.
  bool refuse_when_full = false;

  // If true, a call waits until a server is reachable instead of ending with UNAVAILABLE.
  bool wait_for_ready = false;

  // A handler that makes a nested call sets this to its own context. The nested call then inherits
  // that call's deadline and cancellation. The pointer is used only until the stub returns.
  const Context* parent = nullptr;

  // This metadata is sent with the request. The pointer is used only until the stub returns.
  const Metadata* metadata = nullptr;

  // This receives the handler's `reply_metadata()` when the reply or the error is taken.
  Metadata* reply_metadata = nullptr;

  // The handler may read or write these buffers until it answers. The list is used only until the
  // stub returns. Once the call has its outcome, nothing touches the buffers. To ensure that, a
  // timeout or a cancel on rdma may delay the outcome by up to `LinkOptions::revoke_grace`.
  std::span<const Attachment> attachments = {};

  // Calls with the same key go to the same server, from every client that has the same servers. An
  // empty key is no key. The text is used only until the stub returns.
  std::string_view routing_key = {};

  // This receives the server that answered, when the reply or the error is taken. It is left empty
  // if no server answered.
  ServerId* answered_by = nullptr;

  // If this is set, the call goes to that server or fails, and uses the same connection while that
  // lasts. The pointer is used only until the stub returns.
  const ServerId* send_to = nullptr;
};
static_assert(std::is_trivially_destructible_v<CallOptions>,
              "GCC 12 destroys a braced argument of a co_await twice");

namespace internal {

[[gnu::always_inline]] inline bool HasNoOptionButKey(const CallOptions& options) {
  const auto& [timeout, refuse_when_full, wait_for_ready, parent, metadata, reply_metadata,
               attachments, routing_key, answered_by, send_to] = options;
  return timeout == absl::InfiniteDuration() && !refuse_when_full && !wait_for_ready &&
         parent == nullptr && metadata == nullptr && reply_metadata == nullptr &&
         attachments.empty() && answered_by == nullptr && send_to == nullptr;
}

// Most calls have no options, and the compiler can then drop the test.
inline Handle StartCall(const Channel& channel, const Method& method, const Message& request,
                        Message* reply, const CallOptions& options) {
  return HasNoOptionButKey(options) && options.routing_key.empty()
             ? StartPlainCall(channel, method, request, reply)
             : StartCallWithOptions(channel, method, request, reply, options);
}

}  // namespace internal

enum class ChannelState {
  kConnecting,   // The channel has no connection yet, or has just lost it.
  kReady,        // Calls can be sent.
  kUnavailable,  // The last attempt on every server failed, or there is none.
  kClosed,       // The channel has closed, and never reopens.
};

// Which thread polls a channel's connections.
enum class ClientMode {
  // The thread that waits for a future polls, so a call needs no hand-off between threads. A
  // library thread polls for callbacks, and when no thread is waiting.
  kShared,

  // A library thread always polls. Callers hand their calls to that thread and wait.
  kActive,

  // No library thread polls. The channel makes progress only while a thread waits for one of its
  // futures, or calls `Poll` on its Poller.
  kPassive,

  // This mode is for nested calls. Each server core that uses the channel opens its own connection
  // at its first call, and polls it with no hand-off and no lock. On a core, `state` and
  // `connection` describe that core's connection. For all other threads the channel is kShared.
  kPerCore,
};

struct ChannelOptions {
  // The server's accept hook sees these bytes. At most 1,024, and they must fit in a slot.
  std::string greeting = {};

  // This bounds each attempt to connect, including name lookup and handshake. Attempts in the
  // background take turns, 16 at a time for each address, and their wait does not count while those
  // ahead of them succeed. 1 ms to 1 h.
  absl::Duration connect_timeout = absl::Seconds(5);

  // If true, `Connect` returns at once and the channel connects in the background.
  bool lazy = false;

  // A connection has at most this many calls in flight. The server may lower it. 1 to 65,536.
  int queue_depth = 256;

  // At most this many calls wait in the channel to be sent. Beyond that, a stub blocks until there
  // is room or the call's deadline passes. A callback or handler must not block, so there the call
  // ends with RESOURCE_EXHAUSTED. 1 to 1,048,576.
  int max_queued_calls = 4096;

  // Calls in flight fail within this time once the server stops answering pings. A busy server
  // still answers, but while a handler blocks its core that takes up to 40 ms. 10 ms to 1 h.
  absl::Duration liveness_timeout = absl::Seconds(5);

  // The pause between attempts to connect starts at `min_backoff` and doubles up to `max_backoff`.
  // Each pause is shortened at random by up to half. While a call is waiting, the pause is
  // `min_backoff`. Each is 1 ms to 1 h.
  absl::Duration min_backoff = absl::Milliseconds(20);
  absl::Duration max_backoff = absl::Seconds(5);

  Balancing balancing = Balancing::kFailover;

  // This is called for each change of state, in order. It runs as a `Future::Then` callback does.
  std::function<void(ChannelState state)> on_state_change = {};

  PollOptions poll = {};
  LinkOptions link = {};

  // The channel uses only these transports. An empty list allows all, or only tcp under TLS.
  std::vector<Transport> transports = {};

  // The channel connects to this core of the server, counted from 0 and below
  // `ConnectionInfo::server_cores`. If it is unset, the server picks its least loaded core. The
  // server's accept hook may override it.
  std::optional<int> server_core = {};

  ClientMode mode = ClientMode::kShared;

  // If set, the channel is passive and this Poller polls it. Several channels may share a Poller,
  // and destroying the Poller closes them. Only `Connect` uses the pointer.
  const Poller* poller = nullptr;

  // This limits the size of a serialised message in either direction. If client and server differ,
  // the smaller value is used. 1 to 2,147,483,647.
  int max_message_size = 64 << 20;

  // Both sides prove that they have this key before the greeting is sent. If the server has other
  // keys, or none, the result is UNAUTHENTICATED. gRPC has no such proof, so a "grpc://" address
  // then needs `tls`.
  std::optional<Key> key = {};

  std::vector<ClientInterceptor> interceptors = {};

  // If this is set, every tcp connection uses TLS.
  std::optional<ClientTls> tls = {};

  // Each call to a "grpc://" address carries this bearer token. It requires `tls` with
  // `verify_server`.
  std::string token = {};

  // If true, messages of 1 KiB to 1 MiB to a "grpc://" address are compressed.
  bool gzip = false;

  // This is the timeout of each call that has none of its own and does not stream. It is positive.
  absl::Duration default_timeout = absl::InfiniteDuration();

  RetryPolicy retry = {};

  // If this is set, it supplies the addresses, and `Connect` passes its text on unread.
  Resolver resolver = {};

  // Names are looked up, and the resolver is asked, at least this often. After a connection has
  // failed that happens within a second. 1 ms to 1 h.
  absl::Duration resolve_interval = absl::Seconds(30);

  // If this is set, it picks the servers, in place of `balancing` and of routing by key.
  Picker picker = {};

  // The channel keeps this many connections to each server, and gives each call to the least busy.
  // The server spreads them over its cores, so calls may then start out of order. 1 to 64.
  int connections_per_server = 1;

  // Connections on rdma and tcp start from these IP addresses or network interfaces, in turn. Each
  // server gets at least one connection from each. At most 64.
  std::vector<std::string> local_addresses = {};
};

// The values that the two sides of a connection have agreed on.
struct ConnectionInfo {
  Transport transport = Transport::kShm;
  Peer peer = {};
  int queue_depth = 0;
  int max_message_size = 0;  // It applies to each serialised request or reply.

  // This says why each faster transport was not used. It is empty if none was skipped.
  std::string passed_over = {};

  // These say which of the server's cores runs the connection, and how many cores the server has.
  int server_core = 0;
  int server_cores = 1;

  int slot_size = 0;

  // This is the traffic class in force. Only InfiniBand and RoCE report it.
  std::optional<int> traffic_class = {};

  Protocol protocol = Protocol::kDarpc;
  bool encrypted = false;  // It says whether the connection uses TLS.
};

namespace v1 {
class ChannelStatistics;
}

namespace internal {
class ChannelImpl;
}

// A client's handle on one or more servers. It outlives its connections, and reconnects by itself.
// Copies share one channel, which any number of threads may use at once. The channel closes once
// every copy, and every Stub, Future and Region that uses it, is gone.
class Channel {
 public:
  // `addresses` is a comma-separated list. Each address is "HOST:PORT" after "rdma://", "shm://",
  // "tcp://" or, for a gRPC server, "grpc://". Without a scheme, it uses the fastest transport that
  // reaches the server. A name with several IP addresses stands for that many servers. `Connect`
  // returns once a server is ready, and blocks for at most the connect timeout, so a callback or
  // handler must set `lazy`.
  static absl::StatusOr<Channel> Connect(std::string_view addresses, ChannelOptions options = {});

  // Moving a Channel copies it, so a Channel is never empty.
  Channel(const Channel&) = default;
  Channel& operator=(const Channel&) = default;

  ChannelState state() const;

  // Blocks until the state is `wanted`. Returns false if `timeout` passes or the channel closes
  // first. In a callback or handler it does not wait.
  bool WaitForState(ChannelState wanted, absl::Duration timeout) const;

  // Describes the connection to the first server that is up, if there is one.
  std::optional<ConnectionInfo> connection() const;

  // Replaces the list that `Connect` was given. The list may be empty. A server that leaves it
  // finishes its calls. This never blocks, and is FAILED_PRECONDITION for a channel with a
  // resolver.
  absl::Status SetAddresses(std::string_view addresses) const;

  // The caller must include darpc/statistics.h. This never waits for the channel's thread.
  v1::ChannelStatistics statistics() const;

  // Ends every current and later call with CANCELLED, on all copies. It never blocks.
  void Close() const;

 private:
  friend struct internal::PrivateAccess;

  explicit Channel(std::shared_ptr<internal::ChannelImpl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<internal::ChannelImpl> impl_;
};

}  // namespace darpc
