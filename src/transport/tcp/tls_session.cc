#include "src/transport/tcp/tls_session.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <utility>

#include "src/base/errors.h"
#include "src/base/fork.h"
#include "src/transport/common/link.h"
#include "src/transport/tcp/socket.h"
#include "src/transport/tcp/tls_certificate.h"

namespace darpc::internal::tcp {

absl::StatusOr<std::unique_ptr<TlsSession>> TlsSession::Create(
    absl::StatusOr<SslHandle> connection) {
  DARPC_RETURN_IF_ERROR(connection.status());
  std::unique_ptr<TlsSession> session(new TlsSession(*std::move(connection)));
  BIO* const bio = BIO_new(SocketMethod());
  if (bio == nullptr) return OutOfMemory("setting up TLS");
  BIO_set_data(bio, session.get());
  SSL_set_bio(session->ssl_.get(), bio, bio);
  return session;
}

const BIO_METHOD* TlsSession::SocketMethod() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* const made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "darpc");
    BIO_meth_set_write_ex(made, [](BIO* bio, const char* data, size_t size, size_t* written) {
      auto& self = *static_cast<TlsSession*>(BIO_get_data(bio));
      return self.OnTransferred(bio, BIO_FLAGS_WRITE,
                                tcp::Send(*self.socket_, AsBytes({data, size})), written);
    });
    BIO_meth_set_read_ex(made, [](BIO* bio, char* data, size_t size, size_t* read) {
      auto& self = *static_cast<TlsSession*>(BIO_get_data(bio));
      if (!std::exchange(self.may_read_, false))
        return self.OnTransferred(bio, BIO_FLAGS_READ, 0, read);
      const std::span<std::byte> room = std::as_writable_bytes(std::span(data, size));
      return self.OnTransferred(bio, BIO_FLAGS_READ, tcp::Receive(*self.socket_, room), read);
    });
    // NOLINTNEXTLINE(google-runtime-int): OpenSSL's signature has these types.
    BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) -> long {
      return command == BIO_CTRL_FLUSH ? 1 : 0;
    });
    return made;
  }();
  return method;
}

int TlsSession::OnTransferred(BIO* bio, int direction, const absl::StatusOr<size_t>& size,
                              size_t* result) {
  BIO_clear_retry_flags(bio);
  failure_.Update(size.status());
  *result = size.value_or(0);
  if (size.ok() && *size == 0) BIO_set_flags(bio, direction | BIO_FLAGS_SHOULD_RETRY);
  return *result > 0 ? 1 : 0;
}

void TlsSession::Begin(const Fd& socket) {
  ERR_clear_error();
  socket_ = &socket;
  may_read_ = true;
}

absl::Status TlsSession::CheckFailure() {
  switch (SSL_get_error(ssl_.get(), 0)) {
    case SSL_ERROR_WANT_READ:
    case SSL_ERROR_WANT_WRITE:
      return absl::OkStatus();
    case SSL_ERROR_SSL:
      // The socket's error, if there is one, only kept the alert from being sent.
      if (failure_.ok() || !SSL_is_init_finished(ssl_.get())) failure_ = ExplainTlsFailure(*ssl_);
      return failure_;
    default:
      failure_.Update(PeerClosed());
      return failure_;
  }
}

absl::StatusOr<std::optional<Watch::For>> TlsSession::Handshake(const Fd& socket) {
  const ForkDelay delay;  // A forked child must not inherit OpenSSL's locks while they are held.
  Begin(socket);
  if (SSL_do_handshake(ssl_.get()) == 1) return std::nullopt;
  const absl::Status status = CheckFailure();
  if (!status.ok())
    return absl::IsUnavailable(status) ? Prefixed("during the TLS handshake", status) : status;
  return SSL_want_write(ssl_.get()) ? Watch::For::kOutput : Watch::For::kInput;
}

std::shared_ptr<const Certificate> TlsSession::VerifiedCertificate() const {
  const X509* const certificate = SSL_get0_peer_certificate(ssl_.get());
  if (certificate == nullptr || SSL_get_verify_mode(ssl_.get()) == SSL_VERIFY_NONE) return nullptr;
  return std::make_shared<Certificate>(DescribeCertificate(*certificate));
}

void TlsSession::ReadAhead() {
  SSL_set_default_read_buffer_len(ssl_.get(), kReadAhead);
  SSL_set_read_ahead(ssl_.get(), 1);
}

absl::StatusOr<size_t> TlsSession::Send(const Fd& socket, Bytes bytes) {
  Begin(socket);
  size_t sent = 0;
  for (size_t size = 0; sent < bytes.size(); sent += size) {
    if (SSL_write_ex(ssl_.get(), &bytes[sent], bytes.size() - sent, &size) == 1) continue;
    DARPC_RETURN_IF_ERROR(CheckFailure());
    break;
  }
  return sent;
}

// The bytes that precede a failure are returned, and the next call reports it.
absl::StatusOr<size_t> TlsSession::Receive(const Fd& socket, std::span<std::byte> room) {
  Begin(socket);
  size_t received = 0;
  for (size_t size = 0; received < room.size(); received += size) {
    if (received > 0 && SSL_has_pending(ssl_.get()) == 0) break;
    if (SSL_read_ex(ssl_.get(), &room[received], room.size() - received, &size) == 1) continue;
    if (absl::Status failure = CheckFailure(); !failure.ok() && received == 0) return failure;
    break;
  }
  return received;
}

void TlsSession::SendCloseNotify(const Fd& socket) {
  Begin(socket);
  if (failure_.ok()) SSL_shutdown(ssl_.get());
}

}  // namespace darpc::internal::tcp
