#pragma once

#include <memory>
#include <utility>

#include "src/transport/common/link.h"
#include "src/transport/tcp/socket.h"
#include "src/transport/tcp/tls_session.h"

namespace darpc::internal::tcp {

// A connected socket, with or without TLS. Its methods work like the functions in socket.h.
struct StreamSocket {
  absl::StatusOr<size_t> Send(Bytes bytes) const {
    return tls != nullptr ? tls->Send(fd, bytes) : tcp::Send(fd, bytes);
  }
  absl::StatusOr<size_t> Receive(std::span<std::byte> room) const {
    return tls != nullptr ? tls->Receive(fd, room) : tcp::Receive(fd, room);
  }

  // Nothing may have been sent yet.
  absl::Status SendPreamble(Bytes preamble) const;

  // Appends the preamble's bytes that have arrived, and reads nothing that follows them. Returns
  // true once no more are needed.
  absl::StatusOr<bool> ReceivePreamble(std::vector<std::byte>& preamble) const;

  Fd fd;
  std::unique_ptr<TlsSession> tls = nullptr;
};

}  // namespace darpc::internal::tcp
