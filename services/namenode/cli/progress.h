#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <string>
#include <thread>
#include "absl/functional/function_ref.h"
#include "services/namenode/common/mutex.h"

namespace namenode {

// Counts a command's work, and shows the counts on stderr if the work takes long. A terminal gets
// one line that is redrawn, and a file a new line now and then. The Session owns it, and any thread
// may update the counts.
class Progress {
 public:
  ~Progress() { Stop(); }

  // `verb` is what happens to the bytes, such as "stored". `expected_bytes` is zero if unknown.
  void Start(const std::string& verb, uint64_t expected_bytes = 0);
  void Stop();

  // Clears the progress line for another message. It is not redrawn while `print` runs.
  void WhileHidden(absl::FunctionRef<void()> print);

  std::atomic<uint64_t> files = 0;
  std::atomic<uint64_t> directories = 0;
  std::atomic<uint64_t> bytes = 0;

 private:
  void ClearLine() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ShowUntilStopped(const std::string& verb, uint64_t expected_bytes);

  Mutex mutex_;
  std::condition_variable_any wake_;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  bool on_screen_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace namenode
