#pragma once

#include <algorithm>
#include <cstdint>

#include "src/base/clock.h"
#include "src/base/counter.h"

namespace darpc::internal {

// How much a Loop works, told from the clock reads that it makes anyway. A stretch between two of
// them is work, less what its empty rounds took; stretches without work show what such a round
// takes. The holder writes it, and any thread may read it.
class LoadMeter {
 public:
  void CountRound(bool worked) { ++(worked ? busy_rounds_ : empty_rounds_); }
  void CountCompletions(int count) { completions_ += count; }

  void EndStretch(Duration length) {
    if (busy_rounds_ > 0) {
      busy_ns_ += std::max(length - empty_rounds_ * empty_round_, Duration::zero()).count();
    } else if (empty_rounds_ > 0) {
      // It rises slowly, since a stretch in which the thread was set aside says nothing.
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
