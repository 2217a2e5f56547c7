// Ports for a server that a test stops, and then starts again or expects to stay away. A port that
// the system has chosen will not do, because any process may get it while the server is stopped.
#pragma once

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <string>

namespace darpc::test {

// The blocks lie below the ports that Linux hands out. harness.sh reserves them in the same way.
inline constexpr int kPortsPerBlock = 64;
inline constexpr int kFirstPortBlock = 160;
inline constexpr int kPortBlocksEnd = 512;

// Locks a block against other tests until the process ends, and returns its first port.
inline int LockPortBlock() {
  for (int block = kFirstPortBlock; block < kPortBlocksEnd; ++block) {
    const std::string path = "/tmp/darpc-test-ports-" + std::to_string(block);
    const int fd = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0) return block * kPortsPerBlock;
    if (fd >= 0) close(fd);
  }
  std::abort();
}

inline const int first_reserved_port = LockPortBlock();

inline bool HasTcpListener(uint16_t port) {
  const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int yes = 1;
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  sockaddr_in address = {};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  const bool is_taken = bind(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0;
  close(fd);
  return is_taken;
}

// Returns each of the process's ports in turn, except those of the machine's own services.
inline uint16_t ReservedPort() {
  static std::atomic<int> turn = 0;
  for (int tries = 0; tries < kPortsPerBlock; ++tries) {
    const auto port = static_cast<uint16_t>(first_reserved_port + turn++ % kPortsPerBlock);
    if (!HasTcpListener(port)) return port;
  }
  std::abort();
}

}  // namespace darpc::test
