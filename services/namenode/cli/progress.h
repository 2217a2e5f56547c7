#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>

namespace namenode {

// Counts a command's work. If that takes long, it shows the counts on stderr: in one line that is
// redrawn on a terminal, and otherwise in a line now and then. Any thread may count.
class Progress {
 public:
  ~Progress() { Stop(); }

  // `verb` is what happens to the bytes, such as "stored". `expected_bytes` is zero if unknown.
  void Start(const std::string& verb, uint64_t expected_bytes = 0);
  void Stop();

  // Makes room for another message on a terminal, which gets no progress while the lock is held.
  [[nodiscard]] std::unique_lock<std::mutex> Hide();

  std::atomic<uint64_t> files = 0;
  std::atomic<uint64_t> directories = 0;
  std::atomic<uint64_t> bytes = 0;

 private:
  void ShowUntilStopped(const std::string& verb, uint64_t expected_bytes);

  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  bool on_screen_ = false;
  std::thread thread_;
};

}  // namespace namenode
