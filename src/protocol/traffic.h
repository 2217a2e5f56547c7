#pragma once

#include "src/base/counter.h"

namespace darpc::internal {

// One connection's traffic counts, which any thread may read. statistics.proto explains them.
struct Traffic {
  Counter slots_sent;
  Counter slots_received;
  Counter doorbells;
  Counter credit_stalls;
  Counter peer_short_of_credit;
};

}  // namespace darpc::internal
