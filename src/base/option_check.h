#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "darpc/options.h"

namespace darpc::internal {

// Checks options against their ranges, and keeps the first error.
class OptionCheck {
 public:
  OptionCheck& Range(std::string_view name, int64_t value, int64_t lowest, int64_t highest);
  OptionCheck& Range(std::string_view name, absl::Duration value, absl::Duration lowest,
                     absl::Duration highest);

  // Checks the range that most timeouts and intervals have: 1 ms to 1 h.
  OptionCheck& Interval(std::string_view name, absl::Duration value);

  OptionCheck& All(const PollOptions& poll);
  OptionCheck& All(const LinkOptions& link);

  const absl::Status& status() const { return status_; }

 private:
  void Fail(std::string_view name, std::string_view value, std::string_view range);

  absl::Status status_;
};

}  // namespace darpc::internal
