#include "src/transport/common/tls_context.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

#include <array>
#include <string_view>

#include "src/base/errors.h"
#include "src/base/fork.h"
#include "src/base/log.h"
#include "src/base/socket_address.h"

namespace darpc::internal {
namespace {

// In ALPN's lists, each name follows its length.
constexpr std::string_view kAlpnOfDarpc = "\5darpc";
constexpr std::string_view kAlpnOfGrpc = "\2h2";
constexpr std::string_view kAlpnOfBoth = "\5darpc\2h2";

// Under TLS 1.2, HTTP/2 allows only ciphers with forward secrecy and authenticated encryption.
constexpr char kCiphersOfTls12[] = "ECDHE+AESGCM:ECDHE+CHACHA20";

const unsigned char* Unsigned(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

int SelectProtocol(SSL* connection, const unsigned char** chosen, unsigned char* chosen_size,
                   const unsigned char* offered, unsigned offered_size, void* /*unused*/) {
  const auto& ours = *static_cast<const std::string_view*>(SSL_get_app_data(connection));
  const int outcome = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size,
                                            Unsigned(ours), ours.size(), offered, offered_size);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

absl::Status BadFile(std::string_view what, const std::string& file, std::string_view needs) {
  const bool unreadable = ERR_SYSTEM_ERROR(ERR_peek_error());
  const std::string why = TakeOpenSslError();
  return absl::InvalidArgumentError(Cat("cannot read the TLS ", what, " from \"", Printable(file),
                                        "\": ", why,
                                        unreadable ? "" : Cat("; it must hold ", needs)));
}

absl::Status LoadIdentity(SSL_CTX* context, const std::string& certificate,
                          const std::string& key) {
  if (certificate.empty() || key.empty()) {
    return absl::InvalidArgumentError(Cat("invalid option: TLS lacks its ",
                                          key.empty() ? "private_key_file" : "certificate_file"));
  }
  // OpenSSL would otherwise ask for a passphrase on the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  if (SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) != 1) {
    return BadFile("private key", key, "a key in PEM format, without a passphrase");
  }
  if (SSL_CTX_use_certificate_chain_file(context, certificate.c_str()) != 1) {
    return BadFile("certificate", certificate, "certificates in PEM format");
  }
  if (SSL_CTX_check_private_key(context) == 1) return absl::OkStatus();
  ERR_clear_error();
  return absl::InvalidArgumentError(Cat("the private key in \"", Printable(key),
                                        "\" does not belong to the first certificate in \"",
                                        Printable(certificate), "\""));
}

absl::Status LoadAuthorities(SSL_CTX* context, const std::string& file) {
  if (SSL_CTX_load_verify_file(context, file.c_str()) == 1) return absl::OkStatus();
  return BadFile("authorities", file, "certificates in PEM format");
}

absl::Status Configure(SSL_CTX* context, const ServerTls& options) {
  DARPC_RETURN_IF_ERROR(LoadIdentity(context, options.certificate_file, options.private_key_file));
  SSL_CTX_set_alpn_select_cb(context, SelectProtocol, nullptr);
  if (options.client_ca_file.empty()) return absl::OkStatus();
  const int required = options.client_certificate_optional ? 0 : SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | required, nullptr);
  return LoadAuthorities(context, options.client_ca_file);
}

absl::Status Configure(SSL_CTX* context, const ClientTls& options) {
  if (!options.certificate_file.empty() || !options.private_key_file.empty()) {
    DARPC_RETURN_IF_ERROR(
        LoadIdentity(context, options.certificate_file, options.private_key_file));
  }
  if (!options.verify_server) return absl::OkStatus();
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  if (!options.ca_file.empty()) return LoadAuthorities(context, options.ca_file);
  SSL_CTX_set_default_verify_paths(context);
  return absl::OkStatus();
}

std::array<std::string, 3> FilesOf(const ServerTls& options) {
  return {options.certificate_file, options.private_key_file, options.client_ca_file};
}

std::array<std::string, 3> FilesOf(const ClientTls& options) {
  return {options.certificate_file, options.private_key_file, options.ca_file};
}

absl::Status CannotSetUp() {
  return absl::InternalError(Cat("OpenSSL cannot set up TLS: ", TakeOpenSslError()));
}

}  // namespace

void OpenSslDeleter::operator()(SSL* connection) const { SSL_free(connection); }
void OpenSslDeleter::operator()(SSL_CTX* context) const { SSL_CTX_free(context); }

std::string TakeOpenSslError() {
  const auto error = ERR_peek_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return ErrnoText(ERR_GET_REASON(error));
  const char* const reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "no reason was given";
}

Protocol NegotiatedProtocol(const SSL& connection) {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(&connection, &name, &size);
  const std::string_view chosen(reinterpret_cast<const char*>(name), size);
  return chosen == kAlpnOfGrpc.substr(1) ? Protocol::kGrpc : Protocol::kDarpc;
}

absl::StatusOr<std::shared_ptr<TlsContext>> TlsContext::Create(Options options) {
  const ForkDelay delay;  // A forked child must not inherit OpenSSL's locks while they are held.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);  // Connections go on while the process exits.
  std::shared_ptr<TlsContext> context(new TlsContext(std::move(options)));
  DARPC_RETURN_IF_ERROR(context->Load());
  return context;
}

std::vector<int64_t> TlsContext::FileVersions() const {
  std::vector<int64_t> versions;
  for (const std::string& name : std::visit([](auto& tls) { return FilesOf(tls); }, options_)) {
    struct stat file = {};
    stat(name.c_str(), &file);
    versions.insert(versions.end(), {static_cast<int64_t>(file.st_ino), file.st_size,
                                     file.st_ctim.tv_sec, file.st_ctim.tv_nsec});
  }
  return versions;
}

absl::Status TlsContext::Load() {
  std::vector<int64_t> versions = FileVersions();
  ERR_clear_error();
  std::unique_ptr<SSL_CTX, OpenSslDeleter> loaded(SSL_CTX_new(TLS_method()));
  SSL_CTX* const context = loaded.get();
  if (context == nullptr || SSL_CTX_set_cipher_list(context, kCiphersOfTls12) != 1) {
    return CannotSetUp();
  }
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) {
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  }
  // Sessions are not resumed, so every connection is checked against the current certificates.
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                SSL_MODE_RELEASE_BUFFERS);
  DARPC_RETURN_IF_ERROR(std::visit([&](auto& tls) { return Configure(context, tls); }, options_));
  context_ = std::move(loaded);
  versions_ = std::move(versions);
  return absl::OkStatus();
}

absl::StatusOr<SslHandle> TlsContext::NewConnection() {
  const ForkDelay delay;
  if (const std::vector<int64_t> versions = FileVersions(); versions != versions_) {
    const absl::Status status = Load();
    if (!status.ok() && std::exchange(warned_versions_, versions) != versions) {
      Log(LogLevel::kWarning, Cat("keeping the earlier certificates: ", status.message()));
    }
  }
  SslHandle connection(SSL_new(context_.get()));
  if (connection == nullptr) return CannotSetUp();
  return connection;
}

absl::StatusOr<SslHandle> TlsContext::NewServerConnection(Protocols protocols) {
  absl::StatusOr<SslHandle> connection = NewConnection();
  DARPC_RETURN_IF_ERROR(connection.status());
  const std::string_view& names = !protocols.grpc   ? kAlpnOfDarpc
                                  : protocols.darpc ? kAlpnOfBoth
                                                    : kAlpnOfGrpc;
  SSL_set_app_data(connection->get(), const_cast<std::string_view*>(&names));
  SSL_set_accept_state(connection->get());
  return connection;
}

absl::StatusOr<SslHandle> TlsContext::NewClientConnection(const std::string& host,
                                                          Protocol protocol) {
  absl::StatusOr<SslHandle> connection = NewConnection();
  DARPC_RETURN_IF_ERROR(connection.status());
  SSL* const ssl = connection->get();
  const std::string& given = std::get<ClientTls>(options_).server_name;
  const std::string& name = given.empty() ? host : given;
  const std::string_view alpn = protocol == Protocol::kGrpc ? kAlpnOfGrpc : kAlpnOfDarpc;
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  // SSL_set1_host also takes an IP address, which the server name extension may not carry.
  const bool is_literal = SocketAddress::FromLiteral(name, 0).has_value();
  if (SSL_set1_host(ssl, name.c_str()) != 1 ||
      (!is_literal && SSL_set_tlsext_host_name(ssl, name.c_str()) != 1) ||
      SSL_set_alpn_protos(ssl, Unsigned(alpn), alpn.size()) != 0) {
    return CannotSetUp();
  }
  SSL_set_connect_state(ssl);
  return connection;
}

}  // namespace darpc::internal
