#include "services/namenode/cli/progress.h"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <utility>

#include "absl/strings/str_format.h"
#include "services/namenode/cli/format.h"

namespace namenode {
namespace {

constexpr std::chrono::milliseconds kInitialDelay(2000);
constexpr std::chrono::milliseconds kBetweenRedraws(200);
constexpr std::chrono::milliseconds kBetweenLines(5000);

}  // namespace

void Progress::Start(const std::string& verb, uint64_t expected_bytes) {
  thread_ = std::thread(&Progress::ShowUntilStopped, this, verb, expected_bytes);
}

void Progress::Stop() {
  if (!thread_.joinable()) return;
  {
    const MutexLock lock(mutex_);
    ClearLine();
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Progress::WhileHidden(absl::FunctionRef<void()> print) {
  const MutexLock lock(mutex_);
  ClearLine();
  print();
}

void Progress::ClearLine() {
  if (std::exchange(on_screen_, false)) std::fputs("\r\x1b[K", stderr);
}

void Progress::ShowUntilStopped(const std::string& verb, uint64_t expected_bytes) {
  const bool terminal = isatty(STDERR_FILENO) != 0;
  const auto start = std::chrono::steady_clock::now();
  MutexLock lock(mutex_);
  const auto is_stopping = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return stopping_; };
  for (auto pause = kInitialDelay; !wake_.wait_for(mutex_, pause, is_stopping);
       pause = terminal ? kBetweenRedraws : kBetweenLines) {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    const uint64_t done = bytes;
    std::string line = absl::StrCat(verb, " ", FormatBytes(done));
    if (expected_bytes > 0) absl::StrAppend(&line, " of ", FormatBytes(expected_bytes));
    const auto rate = static_cast<uint64_t>(static_cast<double>(done) / elapsed.count());
    absl::StrAppend(&line, ", ", FormatBytes(rate), "/s");
    if (files > 0) absl::StrAppend(&line, ", ", Count(files, "file", "files"));
    absl::FPrintF(stderr, "%sdarpc-fs: %s%s", terminal ? "\r" : "", line,
                  terminal ? "\x1b[K" : "\n");
    on_screen_ = terminal;
  }
}

}  // namespace namenode
