#include "src/server/stall_detector.h"

#include "src/base/log.h"
#include "src/base/manager_thread.h"

namespace darpc::internal {
namespace {

constexpr int kChecksPerLimit = 2;

}  // namespace

StallDetector::StallDetector(const RunningHandler& running_handler, int core, absl::Duration limit)
    : running_handler_(running_handler), core_(core), limit_(limit) {
  Check();
}

void StallDetector::Check() {
  const uint64_t serial = running_handler_.serial();
  const std::string_view* const name = running_handler_.name();
  if (std::exchange(last_serial_, serial) != serial || name == nullptr) {
    checks_unchanged_ = 0;
  } else if (++checks_unchanged_ == kChecksPerLimit) {
    Log(LogLevel::kWarning,
        Cat(*name, " has kept core ", core_, " for over ", absl::FormatDuration(limit_),
            ", and that core's clients may give the server up; give slow work to a WorkerPool"));
  }
  ManagerThread::Get().SetTimer(timer_, limit_ / kChecksPerLimit);
}

}  // namespace darpc::internal
