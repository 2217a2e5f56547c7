// Bounds work that cannot be interrupted, such as a system call into a stuck driver.
#pragma once

#include <future>
#include <optional>
#include <thread>
#include <type_traits>
#include <utility>

#include "absl/time/time.h"

namespace darpc::doctor {

// Returns the result of `work`, or nullopt if it takes longer than `limit`. In that case `work`
// keeps running, so it must own all that it uses.
template <typename Work, typename Result = std::invoke_result_t<Work>>
std::optional<Result> RunWithTimeout(absl::Duration limit, Work work) {
  std::packaged_task<Result()> task(std::move(work));
  std::future<Result> result = task.get_future();
  std::thread thread(std::move(task));
  if (result.wait_for(absl::ToChronoMilliseconds(limit)) != std::future_status::ready) {
    thread.detach();
    return std::nullopt;
  }
  thread.join();
  return result.get();
}

}  // namespace darpc::doctor
