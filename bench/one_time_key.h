#pragma once

#include <sys/random.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "darpc/key.h"

namespace darpc::bench {

inline absl::StatusOr<Key> RandomKey() {
  std::array<char, 32> random = {};
  if (getentropy(random.data(), random.size()) != 0)
    return absl::ErrnoToStatus(errno, "cannot make a key");
  return Key{.secret = absl::BytesToHexString({random.data(), random.size()})};
}

// A key that one child can read from an inherited pipe. It is on no disk or command line.
class OneTimeKey {
 public:
  static absl::StatusOr<OneTimeKey> Make(const Key& key) {
    std::array<int, 2> ends = {};
    if (pipe(ends.data()) != 0) return absl::ErrnoToStatus(errno, "cannot pass a key on");
    OneTimeKey made(ends[0]);
    const std::string& secret = key.secret;
    const int error = write(ends[1], secret.data(), secret.size()) < 0 ? errno : 0;
    close(ends[1]);
    if (error != 0) return absl::ErrnoToStatus(error, "cannot pass a key on");
    return made;
  }

  OneTimeKey(OneTimeKey&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  OneTimeKey& operator=(OneTimeKey&&) = delete;
  ~OneTimeKey() {
    if (fd_ >= 0) close(fd_);
  }

  // Returns the path for the child's --key-file.
  std::string path() const { return "/proc/self/fd/" + std::to_string(fd_); }

 private:
  explicit OneTimeKey(int fd) : fd_(fd) {}

  int fd_;
};

}  // namespace darpc::bench
