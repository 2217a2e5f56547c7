#include "tests/support/certificates.h"

#include <cstdlib>
#include <filesystem>

#include "gtest/gtest.h"
#include "tests/support/directories.h"

namespace darpc::test {
namespace {

struct CertificateDirectory {
  CertificateDirectory() {
    EXPECT_NE(mkdtemp(path.data()), nullptr);
    const std::string command =
        "'" + (SourceDirectory() / "support/make_certificates.sh").string() + "' " + path;
    EXPECT_EQ(std::system(command.c_str()), 0);  // NOLINT(bugprone-command-processor)
  }
  ~CertificateDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::string path = testing::TempDir() + "darpc-certificates-XXXXXX";
};

}  // namespace

std::string CertificatePath(const std::string& name, const std::string& extension) {
  static const CertificateDirectory directory;
  return directory.path + "/" + name + extension;
}

ServerTls ServerTlsAs(const std::string& name) {
  return {.certificate_file = CertificatePath(name),
          .private_key_file = CertificatePath(name, ".key")};
}

ClientTls ClientTlsAs(const std::string& name) {
  return {.ca_file = CertificatePath("ca"),
          .certificate_file = CertificatePath(name),
          .private_key_file = CertificatePath(name, ".key")};
}

}  // namespace darpc::test
