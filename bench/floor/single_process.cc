// The floors that take one process.

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "bench/floor/kinds.h"

namespace darpc::bench {

absl::Status RunCopy(const Load& load, Report& report) {
  const size_t piece = load.size;
  const std::string from(std::max(piece, size_t{64} << 20), 'x');
  std::string to(from.size(), 'y');
  size_t at = 0;
  report.transport = "bare copy";
  TimeEach(load, report, [&] {
    if (at + piece > from.size()) at = 0;
    at += from.copy(to.data() + at, piece, at);
    return to[at - 1] == 'x';
  });
  return absl::OkStatus();
}

absl::Status RunFdatasync(const Load& load, const std::string& directory, Report& report) {
  std::string path = directory + "/darpc-bench-XXXXXX";
  const int fd = mkstemp(path.data());
  if (fd < 0) return absl::ErrnoToStatus(errno, "cannot make a file in " + directory);
  const absl::Cleanup closer = [fd] { close(fd); };
  // The file keeps its name during the run, since a file system need not make a nameless file
  // durable.
  const absl::Cleanup remover = [&path] { unlink(path.c_str()); };
  const std::string bytes(load.size, 'x');
  report.transport = "bare fdatasync";
  errno = ENOSPC;  // A short write does not set errno.
  const bool synced = TimeEach(load, report, [&] {
    return write(fd, bytes.data(), bytes.size()) == load.size && fdatasync(fd) == 0;
  });
  return synced ? absl::OkStatus() : absl::ErrnoToStatus(errno, "cannot write to " + path);
}

}  // namespace darpc::bench
