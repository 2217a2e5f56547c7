#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "darpc/namenode/namenode.pb.h"
#include "darpc/status.h"

namespace namenode::internal {

inline constexpr int kMaxTriesOfACopy = 3;

struct FailedCopy {
  Datanode datanode;
  absl::Status why;
  int tries = 0;
};

// Whether a new grant or connection may cure the error without another long wait.
inline bool IsTransient(const absl::Status& why) {
  return absl::IsUnavailable(why) && !darpc::ConnectFailureOf(why).has_value();
}

// The copies of one block that have failed, each with its last error.
class FailedCopies {
 public:
  const std::vector<FailedCopy>& all() const { return failures_; }

  void Add(const Datanode& datanode, const absl::Status& why) {
    FailedCopy* const earlier = Find(datanode);
    FailedCopy& failure = earlier != nullptr ? *earlier : failures_.emplace_back();
    failure = {datanode, why, failure.tries + 1};
  }

  // Returns the first datanode that has not been tried, or else one that deserves another try, or
  // else null.
  std::shared_ptr<const Datanode> Next(std::span<const std::shared_ptr<const Datanode>> datanodes) {
    std::shared_ptr<const Datanode> again;
    for (const std::shared_ptr<const Datanode>& datanode : datanodes) {
      const FailedCopy* const failure = Find(*datanode);
      if (failure == nullptr) return datanode;
      if (IsTransient(failure->why) && failure->tries < kMaxTriesOfACopy) again = datanode;
    }
    return again;
  }

 private:
  // A datanode that has come back at another address counts as new.
  FailedCopy* Find(const Datanode& datanode) {
    const auto found = std::ranges::find_if(failures_, [&](const FailedCopy& failure) {
      return failure.datanode.id() == datanode.id() &&
             failure.datanode.address() == datanode.address();
    });
    return found != failures_.end() ? &*found : nullptr;
  }

  std::vector<FailedCopy> failures_;
};

}  // namespace namenode::internal
