// Clients and servers share these options. `Channel::Connect` and `Server::Start` refuse a value
// outside its range with INVALID_ARGUMENT, naming the option and the range.
#pragma once

#include <optional>

#include "absl/time/time.h"

namespace darpc {

// What a thread does while it waits for the network.
enum class Polling {
  kAdaptive,  // It polls for `PollOptions::spin`, then sleeps until woken.
  kBusy,      // It never sleeps. This gives the lowest latency, and uses a whole CPU.
  kBlocking,  // It sleeps as soon as there is nothing to do.
};

struct PollOptions {
  Polling mode = Polling::kAdaptive;

  // Adaptive polling goes on for this long after the last work. 0 to 1 s.
  absl::Duration spin = absl::Microseconds(250);

  // One poll takes at most this many completions from a completion queue. 1 to 1,024.
  int batch = 32;

  friend bool operator==(const PollOptions&, const PollOptions&) = default;
};

// Options for each connection. The two sides may differ: they negotiate when they connect.
struct LinkOptions {
  // This is the size in bytes of a slot, the buffer that one send or receive uses. A message that
  // does not fit in a slot with 40 bytes of headers is sent in pieces. If client and server differ,
  // the smaller value is used. 256 to 65,536.
  int slot_size = 4096;

  // This side keeps at most this many slots posted for receiving. On rdma a connection starts with
  // 3, adds more when its peer runs short, and frees them when it is idle. 3 to 4,096.
  int receive_queue_depth = 64;

  // The remaining options, except `bulk_slot_size`, apply only to rdma. A value beyond the device's
  // limit is lowered to that limit.

  // The device works on at most this many sends at once. 1 to 4,096.
  int send_queue_depth = 32;

  // Slots up to this many bytes travel inside the work request, which saves the device a read of
  // host memory. 0 to 1,024.
  int inline_size = 128;

  // This many connections share a completion queue, and then the core opens another. 1 to 65,536.
  int connections_per_cq = 128;

  // The device resends an unacknowledged packet this many times. Both sides use the client's value.
  // 0 to 7; Soft-RoCE takes 7 to mean for ever.
  int retry_count = 6;

  // The peer's device resends this many times if it finds no receive slot here, which flow control
  // prevents. 0 to 7; 7 means for ever.
  int rnr_retry_count = 6;

  // The device waits this long before each resend, rounded up to 4.096 us times a power of two. 8
  // us to 1 min.
  absl::Duration ack_timeout = absl::Milliseconds(500);

  // This is the IP traffic class on RoCE: DSCP times 4, plus ECN. If it is unset, the system's
  // default applies. On RoCE both directions use the client's value, and a server only warns of a
  // client whose class differs from its own. 0 to 255.
  std::optional<int> traffic_class = {};

  // An outcome waits at most this long while this side revokes registered memory. The peer has
  // three quarters of the time to release it, and then its key is revoked by force. The device has
  // the rest, and at least 100 ms, before the connection is closed. 1 ms to 1 h.
  absl::Duration revoke_grace = absl::Seconds(1);

  // On shm and tcp, `slot_size` is raised to this. They copy attachments and regions through slots,
  // so large slots make tcp faster. On rdma they would only pin more memory. 256 to 65,536.
  std::optional<int> bulk_slot_size = {};

  // If true, every device moves bulk data with no copy, using keys that last as long as the memory
  // is registered. Each such key opens a whole registration, and the peer of any connection with
  // this option can use it. Set it on both sides, and only if all those peers trust each other.
  bool trust_peers = false;
};

}  // namespace darpc
