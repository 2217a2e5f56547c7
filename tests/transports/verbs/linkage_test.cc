// The simulation is worth something only if it stands in for all of rdma-core.

#include <link.h>

#include <cstring>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "gmock/gmock.h"

namespace darpc::test {
namespace {

template <typename T>
T ReadAt(const std::string& image, size_t offset) {
  T value;
  std::memcpy(&value, &image.at(offset), sizeof value);
  return value;
}

// The symbols that this executable leaves to shared libraries.
std::vector<std::string> ImportedSymbols() {
  std::ostringstream file;
  file << std::ifstream("/proc/self/exe", std::ios::binary).rdbuf();
  const std::string image = std::move(file).str();
  const auto header = ReadAt<ElfW(Ehdr)>(image, 0);
  const auto section = [&](size_t index) {
    return ReadAt<ElfW(Shdr)>(image, header.e_shoff + index * header.e_shentsize);
  };

  std::vector<std::string> imports;
  for (size_t index = 0; index < header.e_shnum; ++index) {
    const auto table = section(index);
    if (table.sh_type != SHT_DYNSYM) continue;
    const size_t names = section(table.sh_link).sh_offset;
    for (size_t at = 0; at < table.sh_size; at += table.sh_entsize) {
      const auto symbol = ReadAt<ElfW(Sym)>(image, table.sh_offset + at);
      if (symbol.st_shndx == SHN_UNDEF) imports.emplace_back(&image.at(names + symbol.st_name));
    }
  }
  return imports;
}

TEST(VerbsLinkage, TakesNoFunctionFromTheRealRdmaCore) {
  const std::vector<std::string> imports = ImportedSymbols();
  EXPECT_THAT(imports, testing::Contains("__libc_start_main"));
  EXPECT_THAT(imports, testing::Not(testing::Contains(testing::ContainsRegex("^_*(ibv|rdma)_"))));
}

}  // namespace
}  // namespace darpc::test
