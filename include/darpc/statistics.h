// `Server::statistics` and `Channel::statistics` return these types.
// proto/darpc/v1/statistics.proto explains each figure.
#pragma once

#include "absl/time/time.h"
#include "darpc/v1/statistics.pb.h"  // IWYU pragma: export

namespace darpc {

// Returns a time that `fraction` of the calls stayed below. It is at most a quarter above the exact
// quantile, and zero if there were no calls.
absl::Duration Quantile(const v1::Histogram& histogram, double fraction);

}  // namespace darpc
