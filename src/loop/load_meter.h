#pragma once

#include <algorithm>
#include <cstdint>

#include "src/base/clock.h"
#include "src/base/counter.h"

namespace darpc::internal {

// Estimates a Loop's busy time from the clock reads that the Loop makes anyway. The interval
// between two reads counts as work, less the time of its empty rounds. Intervals without any work
// show how long an empty round takes. The Loop's holder writes the figures, and any thread may read
// them.
class LoadMeter {
 public:
  void CountRound(bool worked) { ++(worked ? busy_rounds_ : empty_rounds_); }
  void CountEmptyRounds(unsigned count) { empty_rounds_ += count; }
  void CountCompletions(int count) { completions_ += count; }

  void EndInterval(Duration length) {
    if (busy_rounds_ > 0) {
      busy_ns_ += std::max(length - empty_rounds_ * empty_round_, Duration::zero()).count();
    } else if (empty_rounds_ > 0) {
      // The estimate rises slowly, since the thread may have been descheduled in this interval.
      empty_round_ = std::min(length / empty_rounds_, empty_round_ * 9 / 8 + kLeastRise);
    }
    busy_rounds_ = empty_rounds_ = 0;
  }

  uint64_t busy_ns() const { return busy_ns_.get(); }
  uint64_t completions() const { return completions_.get(); }

 private:
  static constexpr Duration kLeastRise{16};

  int64_t busy_rounds_ = 0;
  int64_t empty_rounds_ = 0;
  Duration empty_round_{0};
  Counter busy_ns_;
  Counter completions_;
};

}  // namespace darpc::internal
