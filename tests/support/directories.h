// The directories that tests read from. Only directories.cc is compiled with their absolute paths,
// because ccache cannot give an object that holds such a path to another checkout.
#pragma once

#include <filesystem>

namespace darpc::test {

// Each returns the directory tests/, in the checkout or in the build.
std::filesystem::path SourceDirectory();
std::filesystem::path BuildDirectory();

}  // namespace darpc::test
