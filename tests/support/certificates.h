// The certificates of make_certificates.sh. They are made at first use, and removed at exit.
#pragma once

#include <string>

#include "darpc/tls.h"

namespace darpc::test {

std::string CertificatePath(const std::string& name, const std::string& extension = ".pem");

ServerTls ServerTlsAs(const std::string& name);

// The client trusts the authority "ca".
ClientTls ClientTlsAs(const std::string& name);

}  // namespace darpc::test
