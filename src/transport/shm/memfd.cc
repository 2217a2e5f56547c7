#include "src/transport/shm/memfd.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "src/base/errors.h"

namespace darpc::internal::shm {
namespace {

RingShape Towards(const Preamble& reader, const Preamble& writer) {
  return {static_cast<size_t>(std::min(reader.slot_size, writer.slot_size)),
          static_cast<size_t>(reader.receive_slots)};
}

}  // namespace

Layout::Layout(const Preamble& client, const Preamble& server)
    : to_server(Towards(server, client)), to_client(Towards(client, server)) {}

absl::StatusOr<Fd> CreateMemfd(const Layout& layout) {
  Fd memfd = Fd::Open([] { return memfd_create("darpc", MFD_CLOEXEC | MFD_ALLOW_SEALING); });
  if (!memfd || ftruncate(memfd.get(), static_cast<off_t>(layout.bytes())) != 0 ||
      fcntl(memfd.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return SystemError("cannot create shared memory", errno);
  }
  return memfd;
}

absl::StatusOr<Mapping> MapMemfd(const Fd& memfd, const Layout& layout) {
  const int seals = fcntl(memfd.get(), F_GET_SEALS);
  struct stat file = {};
  struct statfs file_system = {};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(memfd.get(), &file) != 0 ||
      static_cast<size_t>(file.st_size) != layout.bytes() ||
      fstatfs(memfd.get(), &file_system) != 0 || file_system.f_type != TMPFS_MAGIC) {
    return absl::UnavailableError("the server's shared memory is not a memfd sealed at its size");
  }
  return Mapping::Shared(memfd.get(), layout.bytes());
}

}  // namespace darpc::internal::shm
