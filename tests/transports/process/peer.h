#pragma once

#include <sys/types.h>

#include <string>

#include "src/base/fd.h"

namespace darpc::test {

// Runs darpc_test_peer, and kills it on destruction.
class PeerProcess {
 public:
  PeerProcess(std::string role, std::string address);
  PeerProcess(const PeerProcess&) = delete;
  PeerProcess& operator=(const PeerProcess&) = delete;
  ~PeerProcess() { Kill(); }

  pid_t pid() const { return pid_; }

  // Returns the next line that the process prints.
  std::string ReadLine() const;

  // Each returns once it has taken effect.
  void Pause() const;
  void Resume() const;
  void Kill();

 private:
  pid_t pid_ = 0;
  internal::Fd output_;
};

// Returns what a shell command prints, and fails the test unless the command succeeds.
std::string Shell(const std::string& command);

}  // namespace darpc::test
