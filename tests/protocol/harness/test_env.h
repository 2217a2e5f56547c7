#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "src/base/clock.h"
#include "src/loop/passive_driver.h"

namespace darpc::internal::harness {

// The environment of one side of a test: a real Loop that this thread holds, and a manual clock. It
// must outlive everything that uses the Loop.
class TestEnv final : public Clock {
 public:
  TestEnv() : loop_(PassiveDriver::CreateLoop({}, {std::shared_ptr<void>(), this}).value()) {}

  Loop& loop() const { return *loop_; }
  TimePoint Now() const override { return now_; }

  // Runs rounds until one finds nothing to do.
  void Settle() const {
    while (loop_->Step()) {
    }
  }

  // Moves the clock without running the Loop, as in a paused process or a slow handler.
  void Jump(absl::Duration time) { now_ = After(now_, time); }

  // Moves the clock, and runs the Loop after every millisecond.
  void Run(absl::Duration time) {
    for (; time > absl::ZeroDuration(); time -= absl::Milliseconds(1)) {
      Jump(absl::Milliseconds(1));
      Settle();
    }
  }

  // The fakes check the library's contracts with this. It only records the first failure, so that a
  // test, a property and a fuzzer can each fail in their own way.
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
