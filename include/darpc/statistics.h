// What `Server::statistics` returns. proto/darpc/v1/statistics.proto explains each figure.
#pragma once

#include "absl/time/time.h"
#include "darpc/v1/statistics.pb.h"  // IWYU pragma: export

namespace darpc {

// A time that `fraction` of the calls stayed below, at most a quarter above the least such time.
// Zero if there were none.
absl::Duration Quantile(const v1::Histogram& histogram, double fraction);

}  // namespace darpc
