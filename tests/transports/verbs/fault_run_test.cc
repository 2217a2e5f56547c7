// Seeded fault runs. DARPC_FAULT_SEEDS says how many, and DARPC_FIRST_FAULT_SEED where to start.
//
// A seed fixes the plan and the sequence of faults, but not how threads interleave, so a failure
// may take several reruns of its seed to show again.

#include "tests/transports/verbs/fault_run.h"

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "tests/support/checks.h"
#include "tests/transports/verbs/descriptors.h"

namespace darpc::test {
namespace {

uint64_t NumberFromEnvironment(const char* name, uint64_t fallback) {
  const char* text = std::getenv(name);
  if (text == nullptr) return fallback;
  uint64_t number = 0;
  EXPECT_TRUE(absl::SimpleAtoi(text, &number)) << name << " is not a number";
  return number;
}

// While it lives, a crash or a hang prints `words` and ends the process. Only one may exist.
class CrashReporter {
 public:
  explicit CrashReporter(std::string words) : words_(std::move(words)) {
    current_ = this;
    struct sigaction action = {};
    action.sa_handler = Say;
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &previous_[i]);
    alarm(absl::ToInt64Seconds(2 * kWaitLimit));  // A bounded wait reports its own failure first.
  }
  CrashReporter(const CrashReporter&) = delete;
  CrashReporter& operator=(const CrashReporter&) = delete;
  ~CrashReporter() {
    alarm(0);
    RestoreHandlers();
  }

 private:
  static constexpr std::array kSignals = {SIGALRM, SIGABRT, SIGSEGV};

  static void Say(int signal) {
    const CrashReporter& self = *current_;
    [[maybe_unused]] const ssize_t written =
        write(STDERR_FILENO, self.words_.data(), self.words_.size());
    self.RestoreHandlers();
    if (signal != SIGSEGV) raise(signal);  // A fault repeats itself, with its address.
  }

  void RestoreHandlers() const {
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &previous_[i], nullptr);
  }

  static inline std::atomic<const CrashReporter*> current_ = nullptr;
  const std::string words_;
  std::array<struct sigaction, kSignals.size()> previous_ = {};
};

TEST(FaultRuns, EverySeedKeepsThePromises) {
  const uint64_t first = NumberFromEnvironment("DARPC_FIRST_FAULT_SEED", 1);
  const uint64_t count = NumberFromEnvironment("DARPC_FAULT_SEEDS", 500);
  for (const PollOptions& poll : FaultPlan::PollChoices()) OpenClientLoops(poll);

  for (uint64_t seed = first; seed - first < count; ++seed) {
    const std::string rerun = absl::StrCat("; rerun it with: tools/fault-runs 1 ", seed, "\n");
    const CrashReporter reporter(absl::StrCat("seed ", seed, " hung or crashed", rerun));
    const LogCapture quiet;
    RunWithFaults(FaultPlan::For(seed));
    ASSERT_FALSE(HasFailure()) << "seed " << seed << " failed" << rerun;
  }
}

}  // namespace
}  // namespace darpc::test
