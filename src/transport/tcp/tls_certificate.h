// Puts what OpenSSL knows about a peer into words.
#pragma once

#include <openssl/types.h>

#include "absl/status/status.h"
#include "darpc/transport.h"

namespace darpc::internal::tcp {

Certificate DescribeCertificate(const X509& certificate);

// Takes this thread's OpenSSL error. If one side has refused the other, the status is
// UNAUTHENTICATED and marked as a rejection.
absl::Status ExplainTlsFailure(SSL& connection);

}  // namespace darpc::internal::tcp
