#pragma once

#include <openssl/bio.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "src/base/bytes.h"
#include "src/base/fd.h"
#include "src/base/manager_thread.h"
#include "src/transport/common/tls_context.h"

namespace darpc::internal::tcp {

// TLS on one socket. No method blocks, and each reads from the socket at most once. The manager
// thread runs the handshake, and one thread at a time may use it after that.
class TlsSession {
 public:
  // Once `ReadAhead` has been called, `Receive` needs this much room.
  static constexpr size_t kReadAhead = size_t{48} << 10;

  static absl::StatusOr<std::unique_ptr<TlsSession>> Create(absl::StatusOr<SslHandle> connection);

  // Returns what to wait for, or nothing once the handshake is complete. If either side refuses the
  // other, the error is UNAUTHENTICATED and names the cause.
  absl::StatusOr<std::optional<Watch::For>> Handshake(const Fd& socket);

  Protocol protocol() const { return NegotiatedProtocol(*ssl_); }
  std::shared_ptr<const Certificate> VerifiedCertificate() const;

  // From now on one read takes several records. `Receive` returns all of them, so that no input is
  // left where epoll cannot see it.
  void ReadAhead();

  // These work like the functions in socket.h. After a partial `Send`, the next must start with the
  // rest of the same bytes.
  absl::StatusOr<size_t> Send(const Fd& socket, Bytes bytes);
  absl::StatusOr<size_t> Receive(const Fd& socket, std::span<std::byte> room);

  // Tells the peer that nothing more will be sent, if the socket has room.
  void SendCloseNotify(const Fd& socket);

 private:
  explicit TlsSession(SslHandle ssl) : ssl_(std::move(ssl)) {}

  // OpenSSL reaches the socket through these, because its own BIO would raise SIGPIPE.
  static const BIO_METHOD* SocketMethod();
  int OnTransferred(BIO* bio, int direction, const absl::StatusOr<size_t>& size, size_t* result);

  void Begin(const Fd& socket);

  // Returns OK if the operation that has just failed merely has to wait.
  absl::Status CheckFailure();

  const SslHandle ssl_;
  const Fd* socket_ = nullptr;
  bool may_read_ = false;
  absl::Status failure_;
};

}  // namespace darpc::internal::tcp
