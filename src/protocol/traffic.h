#pragma once

#include "src/base/counter.h"

namespace darpc::internal {

// The bytes that transfers have moved from and to this side.
struct BulkBytes {
  Counter sent;
  Counter received;
};

// One connection's traffic counts, which any thread may read. statistics.proto explains them.
struct Traffic {
  Counter slots_sent;
  Counter slots_received;
  Counter doorbells;
  Counter credit_stalls;
  Counter peer_short_of_credit;
  BulkBytes bulk_bytes;
};

}  // namespace darpc::internal
