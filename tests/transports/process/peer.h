#pragma once

#include <sys/types.h>

#include <string>

#include "src/base/fd.h"

namespace darpc::test {

// A run of darpc_test_peer, which is killed when this object dies.
class PeerProcess {
 public:
  PeerProcess(std::string role, std::string address);
  PeerProcess(const PeerProcess&) = delete;
  PeerProcess& operator=(const PeerProcess&) = delete;
  ~PeerProcess() { Kill(); }

  pid_t pid() const { return pid_; }

  // The next line that it prints.
  std::string ReadLine() const;

  // Each returns once it has taken effect.
  void Pause() const;
  void Resume() const;
  void Kill();

 private:
  pid_t pid_ = 0;
  internal::Fd output_;
};

// What a shell command prints. Fails the test unless it succeeds.
std::string Shell(const std::string& command);

}  // namespace darpc::test
