#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "src/base/timer.h"

namespace darpc::internal {

// Logs a recurring failure as one line with a count: a second after it first happens, and then once
// a minute for as long as it goes on. Only the manager thread may use it.
class CountedWarning {
 public:
  CountedWarning() = default;
  CountedWarning(const CountedWarning&) = delete;
  CountedWarning& operator=(const CountedWarning&) = delete;
  ~CountedWarning() { Flush(); }

  // The line has the text of the first failure that it counts.
  void Add(std::string_view text);

 private:
  void OnTimer();
  void Flush();

  std::string text_;
  uint64_t count_ = 0;
  Timer timer_{[this] { OnTimer(); }};
};

}  // namespace darpc::internal
