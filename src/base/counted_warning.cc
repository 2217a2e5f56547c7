#include "src/base/counted_warning.h"

#include <utility>

#include "src/base/log.h"
#include "src/base/manager_thread.h"

namespace darpc::internal {

void CountedWarning::Add(std::string_view text) {
  if (count_++ == 0) text_ = text;
  if (!timer_.is_set()) ManagerThread::Get().SetTimer(timer_, absl::Seconds(1));
}

void CountedWarning::OnTimer() {
  if (count_ > 0) ManagerThread::Get().SetTimer(timer_, absl::Minutes(1));
  Flush();
}

void CountedWarning::Flush() {
  const uint64_t count = std::exchange(count_, 0);
  if (count > 0) Log(LogLevel::kWarning, count == 1 ? text_ : Cat(text_, " (", count, " times)"));
}

}  // namespace darpc::internal
