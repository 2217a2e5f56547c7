#include "src/transport/tcp/tls_certificate.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <memory>
#include <string>

#include "src/base/errors.h"
#include "src/transport/common/tls_context.h"

namespace darpc::internal::tcp {
namespace {

template <auto kFree>
struct FreeWith {
  void operator()(auto* object) const { kFree(object); }
};

std::string Utf8Of(const ASN1_STRING* text) {
  unsigned char* utf8 = nullptr;
  const int size = ASN1_STRING_to_UTF8(&utf8, text);
  if (size < 0) return {};
  std::string copy(reinterpret_cast<const char*>(utf8), size);
  OPENSSL_free(utf8);
  return copy;
}

std::string Rfc2253Of(const X509_NAME* name) {
  const std::unique_ptr<BIO, FreeWith<BIO_free>> text(BIO_new(BIO_s_mem()));
  if (text == nullptr) return {};
  X509_NAME_print_ex(text.get(), name, 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB);
  char* data = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(text.get(), &data));
  return {data, size};
}

std::string WhyNotVerified(SSL& connection) {
  const auto result = SSL_get_verify_result(&connection);
  const std::string_view reason = X509_verify_cert_error_string(result);
  switch (result) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return "has expired";
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return "is not yet valid; check both clocks";
    case X509_V_ERR_HOSTNAME_MISMATCH:
      return Cat("does not match the name ",
                 X509_VERIFY_PARAM_get0_host(SSL_get0_param(&connection), 0));
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
      return "does not match the IP address; connect by name, or set the TLS server name";
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
      return Cat("is from an unknown authority (", reason, ")");
    default:
      return Cat("is not valid (", reason, ")");
  }
}

// Returns an empty string for a failure that is no refusal.
std::string RefusalFor(int reason, SSL& connection) {
  const bool is_server = SSL_is_server(&connection) == 1;
  const std::string_view peer = is_server ? "the client" : "the server";
  const std::string_view self = is_server ? "the server" : "the client";
  switch (reason) {
    case SSL_R_CERTIFICATE_VERIFY_FAILED:
      return Cat(peer, "'s certificate ", WhyNotVerified(connection));
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
      return Cat(peer, " reports that ", self, "'s certificate has expired");
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
      return Cat(peer, " reports that ", self, "'s certificate is from an unknown authority");
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN:
    case SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE:
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
      return Cat(peer, " does not accept ", self, "'s certificate");
    case SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE:
    case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED:
      return "the server requires a certificate, and the client has none";
    case SSL_R_NO_APPLICATION_PROTOCOL:
    case SSL_R_TLSV1_ALERT_NO_APPLICATION_PROTOCOL:
      return "the server does not speak the client's protocol; only gRPC uses grpc://";
    case SSL_R_WRONG_VERSION_NUMBER:
    case SSL_R_PACKET_LENGTH_TOO_LONG:
      return Cat(peer, " does not speak TLS");
    default:
      return {};
  }
}

}  // namespace

Certificate DescribeCertificate(const X509& certificate) {
  const X509_NAME* const subject = X509_get_subject_name(&certificate);
  Certificate described = {.subject = Rfc2253Of(subject)};
  // The last common name is the most specific.
  for (int at = -1; (at = X509_NAME_get_index_by_NID(subject, NID_commonName, at)) >= 0;) {
    described.common_name = Utf8Of(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
  }
  const std::unique_ptr<GENERAL_NAMES, FreeWith<GENERAL_NAMES_free>> names(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(&certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const GENERAL_NAME& name = *sk_GENERAL_NAME_value(names.get(), i);
    if (name.type == GEN_DNS) described.dns_names.push_back(Utf8Of(name.d.ia5));
    if (name.type == GEN_URI) described.uris.push_back(Utf8Of(name.d.ia5));
  }
  return described;
}

absl::Status ExplainTlsFailure(SSL& connection) {
  const std::string refusal = RefusalFor(ERR_GET_REASON(ERR_peek_last_error()), connection);
  const std::string reason = TakeOpenSslError();
  if (refusal.empty()) return absl::UnavailableError(Cat("TLS failed: ", reason));
  return WithCause(ConnectFailure::kRejected, absl::UnauthenticatedError(refusal));
}

}  // namespace darpc::internal::tcp
