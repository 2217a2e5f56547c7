#include "src/transport/tcp/stream_socket.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include "src/base/errors.h"
#include "src/transport/common/preamble.h"

namespace darpc::internal::tcp {

absl::Status StreamSocket::SendPreamble(Bytes preamble) const {
  // If the peer has left, the next read reports it.
  const absl::StatusOr<size_t> sent = Send(preamble);
  if (!sent.ok() || *sent == preamble.size()) return absl::OkStatus();
  return SystemError("cannot send the preamble", ENOBUFS);
}

absl::StatusOr<bool> StreamSocket::ReceivePreamble(std::vector<std::byte>& preamble) const {
  std::array<std::byte, kMaxPreambleSize> room;
  while (const size_t missing = std::min(MissingFromPreamble(preamble), room.size())) {
    const absl::StatusOr<size_t> size = Receive(std::span(room).first(missing));
    if (absl::IsUnauthenticated(size.status())) return size.status();
    if (!size.ok()) return Prefixed("during set-up", size.status());
    if (*size == 0) return false;
    preamble.insert(preamble.end(), room.begin(), room.begin() + *size);
  }
  return true;
}

}  // namespace darpc::internal::tcp
