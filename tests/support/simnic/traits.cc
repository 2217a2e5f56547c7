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
    .send_entry_size = 256,
    .window_flags = IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B,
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
    .request_omits_read_depths = true,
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
    .send_entry_size = 64,
    .reuses_qp_numbers = true,
    .refuses_sends_in_error = true,
    .defers_transfers = true,
    .loses_ready_to_use = true,
    .sets_grh_flag = true,

    .needs_fork_init = true,
};

constexpr Traits kBroadcomTraits = [] {
  Traits traits = kMlx5Traits;
  traits.max_inline = 96;
  traits.refuses_sends_in_error = true;
  traits.has_windows = false;
  return traits;
}();

constexpr Traits kIntelRoceTraits = [] {
  Traits traits = kMlx5Traits;
  traits.max_inline = 101;
  traits.window_flags = IBV_DEVICE_MEM_WINDOW;
  return traits;
}();

}  // namespace

const Traits& TraitsOf(Profile profile) {
  switch (profile) {
    case Profile::kMlx5:
      return kMlx5Traits;
    case Profile::kIwarp:
      return kIwarpTraits;
    case Profile::kMinimal:
      return kMinimalTraits;
    case Profile::kBroadcom:
      return kBroadcomTraits;
    case Profile::kIntelRoce:
      return kIntelRoceTraits;
  }
  std::abort();
}

}  // namespace darpc::simnic
