// The settings that clients and servers have in common. `Channel::Connect` and `Server::Start`
// refuse a value outside its range with INVALID_ARGUMENT, naming the option and the range.
#pragma once

#include <optional>

#include "absl/time/time.h"

namespace darpc {

// What a thread does while it waits for the network.
enum class Polling {
  kAdaptive,  // Polls for `PollOptions::spin`, then sleeps until woken.
  kBusy,      // Never sleeps: the lowest latency, for a whole core.
  kBlocking,  // Sleeps as soon as there is nothing to do.
};

struct PollOptions {
  Polling mode = Polling::kAdaptive;

  // How long adaptive polling goes on after the last work. 0 to 1 s.
  absl::Duration spin = absl::Microseconds(250);

  // The most completions taken from one completion queue at a time. 1 to 1,024.
  int batch = 32;

  friend bool operator==(const PollOptions&, const PollOptions&) = default;
};

// The shape of each connection. The two sides need not agree: they settle it at connect.
struct LinkOptions {
  // Bytes in a slot. A message that does not fit in one, with 40 bytes of headers, goes in pieces.
  // A connection uses the smaller of its two sides' values. 256 to 65,536.
  int slot_size = 4096;

  // The most slots that this side keeps posted for receiving. On rdma a connection starts with 3,
  // takes more as its peer runs short, and gives them back when it falls quiet. 3 to 4,096.
  int receive_queue_depth = 64;

  // The rest, except `bulk_slot_size`, applies to rdma alone. Values beyond what the device offers
  // are lowered to fit it.

  // The most sends that the device works on at once. 1 to 4,096.
  int send_queue_depth = 64;

  // Slots up to this many bytes travel inside the work request, which saves the device a read of
  // host memory. 0 to 1,024.
  int inline_size = 128;

  // Connections that share one completion queue; a core opens another queue for more. 1 to 65,536.
  int connections_per_cq = 128;

  // How often the device resends an unacknowledged packet. The client's value holds for both
  // sides. 0 to 7; Soft-RoCE takes 7 to mean for ever.
  int retry_count = 6;

  // How often the peer's device resends when it finds no receive slot here, which credits rule
  // out. 0 to 7; 7 means for ever.
  int rnr_retry_count = 6;

  // The wait before each resend, rounded up to 4.096 us times a power of two. 8 us to 1 min.
  absl::Duration ack_timeout = absl::Milliseconds(500);

  // The IP traffic class (DSCP times 4, plus ECN) on RoCE. Unset: the system's. 0 to 255.
  std::optional<int> traffic_class = {};

  // The longest that an outcome waits while this side takes registered memory back. The peer has
  // three quarters of it to let go, and then loses its key by force. The device has the rest, and
  // at least 100 ms, before the connection is closed. 1 ms to 1 h.
  absl::Duration revoke_grace = absl::Seconds(1);

  // Raises `slot_size` to this on shm and tcp alone. They copy attachments and regions through
  // slots, and faster through large ones, which on rdma would only pin more memory. 256 to 65,536.
  std::optional<int> bulk_slot_size = {};

  // Moves bulk data with no copy on every device, by keys that last as long as the memory is
  // registered. Each such key opens a whole registration, and any peer of a connection with this
  // option can use it. Set it on both sides, and only where all those peers trust each other.
  bool trust_peers = false;
};

}  // namespace darpc
