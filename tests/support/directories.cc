#include "tests/support/directories.h"

namespace darpc::test {

std::filesystem::path SourceDirectory() { return DARPC_TEST_SOURCE_DIR; }
std::filesystem::path BuildDirectory() { return DARPC_TEST_BUILD_DIR; }

}  // namespace darpc::test
