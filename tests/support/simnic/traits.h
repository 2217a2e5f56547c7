// What sets the profiles apart. The rest of the simulation asks for a trait, never for a profile.

#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>

#include "tests/support/simnic/simnic.h"

namespace darpc::simnic {

// No profile takes more scatter/gather entries in one request.
inline constexpr uint32_t kMaxSges = 4;

struct Traits {
  // Selects iWARP's connection management and wire semantics over those of InfiniBand and RoCE.
  bool iwarp = false;

  uint32_t max_inline = 0;
  uint32_t max_qp_wr = 0;
  int max_cqe = 0;
  uint32_t max_sge = 0;
  uint32_t max_read_sge = 0;
  uint8_t max_read_depth = 0;
  int completion_vectors = 0;
  uint32_t max_message = 0;

  // A received payload of up to this size reaches its buffer only when its completion is polled.
  uint32_t copied_in_poll = 0;
  // The error for too many SGEs or inline bytes.
  int oversized_post_error = 0;
  // An entry of a send queue pins this much. If it is zero, no queue counts as locked memory.
  size_t send_entry_size = 0;
  // The flags for windows that the device reports, whether or not it has windows.
  unsigned window_flags = 0;

  bool rounds_cq_size_up = false;
  bool destroy_purges_completions = false;
  bool reuses_qp_numbers = false;
  bool negative_post_errors = false;
  bool refuses_sends_in_error = false;
  bool refuses_receives_in_error = false;
  // Among random faults, a post can fail with its whole chain queued.
  bool doorbell_can_fail = false;
  // A READ or WRITE stays in flight until its CQ is next polled or armed.
  bool defers_transfers = false;
  // The accepting side gets ESTABLISHED only through rdma_notify.
  bool loses_ready_to_use = false;
  bool sets_grh_flag = false;
  // A connect request reports READ depths of 0, whatever the peer asked for.
  bool request_omits_read_depths = false;
  bool needs_fork_init = false;
  bool has_windows = false;
};

const Traits& TraitsOf(Profile profile);

}  // namespace darpc::simnic
