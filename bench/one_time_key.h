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

// A random key that one child can read from an inherited pipe. It is on no disk or command line.
class OneTimeKey {
 public:
  static absl::StatusOr<OneTimeKey> Make() {
    std::array<char, 32> random = {};
    std::array<int, 2> ends = {};
    if (getentropy(random.data(), random.size()) != 0 || pipe(ends.data()) != 0) {
      return absl::ErrnoToStatus(errno, "cannot make a key");
    }
    OneTimeKey made(absl::BytesToHexString({random.data(), random.size()}), ends[0]);
    const std::string& secret = made.key_.secret;
    const int error = write(ends[1], secret.data(), secret.size()) < 0 ? errno : 0;
    close(ends[1]);
    if (error != 0) return absl::ErrnoToStatus(error, "cannot pass a key on");
    return made;
  }

  OneTimeKey(OneTimeKey&& other) noexcept
      : key_(std::move(other.key_)), fd_(std::exchange(other.fd_, -1)) {}
  OneTimeKey& operator=(OneTimeKey&&) = delete;
  ~OneTimeKey() {
    if (fd_ >= 0) close(fd_);
  }

  const Key& key() const { return key_; }

  // Returns the path for the child's --key-file.
  std::string path() const { return "/proc/self/fd/" + std::to_string(fd_); }

 private:
  OneTimeKey(std::string secret, int fd) : key_{.secret = std::move(secret)}, fd_(fd) {}

  Key key_;
  int fd_;
};

}  // namespace darpc::bench
