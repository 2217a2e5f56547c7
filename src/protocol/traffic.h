#pragma once

#include "src/base/counter.h"

namespace darpc::internal {

// What has passed on one connection. statistics.proto explains each count.
struct Traffic {
  Counter slots_sent;
  Counter slots_received;
  Counter doorbells;
  Counter credit_stalls;
  Counter peer_short_of_credit;
};

}  // namespace darpc::internal
