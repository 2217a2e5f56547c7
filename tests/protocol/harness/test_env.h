#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "src/base/clock.h"
#include "src/loop/loop.h"

namespace darpc::internal::harness {

// One side's world: a real Loop that this thread holds, on a clock that moves only when told to.
// It outlives all that is put on it.
class TestEnv final : public Clock {
 public:
  TestEnv()
      : loop_(Loop::Create(Loop::Kind::kPassive, {}, {std::shared_ptr<void>(), this}).value()) {}

  Loop& loop() const { return *loop_; }
  TimePoint Now() const override { return now_; }

  // Runs rounds until one finds nothing to do.
  void Settle() const {
    while (loop_->Step()) {
    }
  }

  // Time passes with the Loop standing still, as in a paused process or a slow handler.
  void Jump(absl::Duration time) { now_ = After(now_, time); }

  // Time passes with the Loop looking every millisecond.
  void Run(absl::Duration time) {
    for (; time > absl::ZeroDuration(); time -= absl::Milliseconds(1)) {
      Jump(absl::Milliseconds(1));
      Settle();
    }
  }

  // The fakes hold the library to its contracts with this. It records and goes on, so that a test,
  // a property and a fuzzer can each fail in their own way.
  void Require(bool kept, std::string_view contract) {
    if (!kept && broken_contract_.empty()) broken_contract_ = contract;
  }
  const std::string& broken_contract() const { return broken_contract_; }

 private:
  TimePoint now_{std::chrono::hours(24)};
  std::string broken_contract_;
  const std::shared_ptr<Loop> loop_;
  const Loop::Hold hold_{*loop_};
};

}  // namespace darpc::internal::harness
