#include "tests/support/simnic/traits.h"

#include <cerrno>
#include <cstdlib>

namespace darpc::simnic {
namespace {

constexpr Traits kMlx5Traits = {
    .max_inline = 220,
    .max_qp_wr = 32768,
    .max_cqe = (1 << 22) - 1,
    .max_sge = kMaxSges,
    .max_read_sge = kMaxSges,
    .max_read_depth = 16,
    .completion_vectors = 8,
    .max_message = 1U << 30,
    .copied_in_poll = 64,
    .oversized_post_error = ENOMEM,
    .rounds_cq_size_up = true,
    .destroy_purges_completions = true,
    .reuses_qp_numbers = true,
    .defers_transfers = true,
    .has_windows = true,
};

constexpr Traits kIwarpTraits = {
    .iwarp = true,
    .max_inline = 48,
    .max_qp_wr = 1024,
    .max_cqe = 16384,
    .max_sge = kMaxSges,
    .max_read_sge = 1,
    .max_read_depth = 8,
    .completion_vectors = 2,
    .max_message = 1U << 30,
    .oversized_post_error = EINVAL,
    .negative_post_errors = true,
    .refuses_sends_in_error = true,
    .refuses_receives_in_error = true,
    .doorbell_can_fail = true,
};

constexpr Traits kMinimalTraits = {
    .max_inline = 0,
    .max_qp_wr = 16,
    .max_cqe = 256,
    .max_sge = 1,
    .max_read_sge = 1,
    .max_read_depth = 1,
    .completion_vectors = 1,
    .max_message = 1U << 20,
    .copied_in_poll = UINT32_MAX,
    .oversized_post_error = EINVAL,
    .reuses_qp_numbers = true,
    .refuses_sends_in_error = true,
    .defers_transfers = true,
    .loses_ready_to_use = true,
    .sets_grh_flag = true,
    .queues_pin_memory = true,
    .needs_fork_init = true,
};

}  // namespace

const Traits& TraitsOf(Profile profile) {
  switch (profile) {
    case Profile::kMlx5:
      return kMlx5Traits;
    case Profile::kIwarp:
      return kIwarpTraits;
    case Profile::kMinimal:
      return kMinimalTraits;
  }
  std::abort();
}

}  // namespace darpc::simnic
