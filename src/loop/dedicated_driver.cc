#include "src/loop/dedicated_driver.h"

namespace darpc::internal {

absl::StatusOr<std::shared_ptr<Loop>> DedicatedDriver::CreateLoop(Role role,
                                                                  const PollOptions& options) {
  auto loop = Loop::Create(
      {.borrowable = false, .poll_batch = options.batch, .time_sliced = role == Role::kServerCore});
  if (loop.ok())
    (*loop)->SetDriver(std::unique_ptr<Driver>(new DedicatedDriver(**loop, options, role)));
  return loop;
}

void DedicatedDriver::Run(Loop& loop, absl::FunctionRef<bool()> finished) {
  loop.RunAsHolder([&] {
    static_cast<DedicatedDriver&>(loop.driver()).PollUntil(finished, kNever, WhenIdle::kSleep);
    loop.Stop();
  });
}

}  // namespace darpc::internal
