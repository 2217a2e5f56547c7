#pragma once

#include <algorithm>

#include "darpc/retry.h"

namespace darpc::internal {

// The token bucket of a RetryPolicy, which limits retries and hedges to a share of the successes.
class RetryBudget {
 public:
  explicit RetryBudget(const RetryPolicy& policy)
      : price_(policy.successes_per_token), most_(policy.budget * price_), successes_(most_) {}

  bool has_token() const { return successes_ >= price_; }
  void TakeToken() { successes_ -= price_; }
  void OnSuccess() { successes_ = std::min(successes_ + 1, most_); }

 private:
  const int price_;
  const int most_;
  int successes_;
};

}  // namespace darpc::internal
