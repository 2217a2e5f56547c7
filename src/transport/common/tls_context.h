#pragma once

#include <openssl/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/tls.h"
#include "darpc/transport.h"

namespace darpc::internal {

// The protocols that a tcp listener takes.
struct Protocols {
  bool darpc = true;
  bool grpc = false;
};

struct OpenSslDeleter {
  void operator()(SSL* connection) const;
  void operator()(SSL_CTX* context) const;
};
using SslHandle = std::unique_ptr<SSL, OpenSslDeleter>;

// Returns the text of this thread's oldest OpenSSL error, and clears all of them.
std::string TakeOpenSslError();

// Returns the protocol that the two sides have agreed on by ALPN. Without ALPN it is darpc's.
Protocol NegotiatedProtocol(const SSL& connection);

// A server's or a channel's certificates and TLS settings. It reads its files again when they have
// changed. Any thread may create it, and from then on only the manager thread may use it.
class TlsContext {
 public:
  using Options = std::variant<ServerTls, ClientTls>;

  // An error is INVALID_ARGUMENT, and names the file.
  static absl::StatusOr<std::shared_ptr<TlsContext>> Create(Options options);

  // Each returns OpenSSL's state for one connection, which has yet to be given a BIO.
  absl::StatusOr<SslHandle> NewServerConnection(Protocols protocols);
  absl::StatusOr<SslHandle> NewClientConnection(const std::string& host, Protocol protocol);

 private:
  explicit TlsContext(Options options) : options_(std::move(options)) {}

  // Returns numbers that change whenever one of the files is written or replaced.
  std::vector<int64_t> FileVersions() const;
  absl::Status Load();
  absl::StatusOr<SslHandle> NewConnection();

  const Options options_;
  std::vector<int64_t> versions_;
  std::vector<int64_t> warned_versions_;  // These could not be loaded, and the log has said so.
  std::unique_ptr<SSL_CTX, OpenSslDeleter> context_;
};

}  // namespace darpc::internal
