#include "src/program/standard_streams.h"

#include <fcntl.h>
#include <unistd.h>

namespace darpc::program {

void ReserveClosedStreams() {
  constexpr int kFlags = O_PATH | O_CLOEXEC;  // O_PATH allows neither reading nor writing.
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) >= 0) continue;
    // The lowest free number is `fd`. A chroot may have no /dev.
    if (open("/dev/null", kFlags) < 0) open("/", kFlags);
  }
}

}  // namespace darpc::program
