#include "tools/protoc-gen-darpc/descriptors.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "google/protobuf/descriptor.pb.h"

namespace darpc::codegen {
namespace {

namespace pb = ::google::protobuf;

constexpr char kHome[] = "darpc::internal::descriptors";
constexpr size_t kBytesPerLine = 32;

// NOLINTNEXTLINE(misc-no-recursion): as deep as the imports, which protoc has followed already.
void CollectImports(const pb::FileDescriptor& file, std::set<const pb::FileDescriptor*>& seen,
                    pb::FileDescriptorSet& files) {
  if (!seen.insert(&file).second) return;
  for (int i = 0; i < file.dependency_count(); ++i)
    CollectImports(*file.dependency(i), seen, files);
  file.CopyTo(files.add_file());
}

// No two files get the same identifier.
std::string Identifier(const pb::FileDescriptor& file) {
  std::string identifier = "k";
  for (const unsigned char c : file.name()) {
    identifier += absl::ascii_isalnum(c) ? std::string(1, static_cast<char>(c))
                                         : absl::StrCat("_", absl::Hex(c, absl::kZeroPad2));
  }
  return identifier;
}

}  // namespace

std::string DefineDescriptors(const pb::FileDescriptor& file) {
  std::set<const pb::FileDescriptor*> seen;
  pb::FileDescriptorSet files;
  CollectImports(file, seen, files);
  const std::string bytes = files.SerializeAsString();

  std::string code = absl::StrCat("\nnamespace ", kHome, " {\ninline constexpr ::std::string_view ",
                                  Identifier(file), "(");
  for (size_t at = 0; at < bytes.size(); at += kBytesPerLine) {
    const std::string escaped = absl::CEscape(bytes.substr(at, kBytesPerLine));
    absl::StrAppend(&code, "\n    \"", absl::StrReplaceAll(escaped, {{"?", "\\?"}}), "\"");
  }
  return absl::StrCat(code, ",\n    ", bytes.size(), ");\n}  // namespace ", kHome, "\n");
}

std::string DescriptorsName(const pb::FileDescriptor& file) {
  return absl::StrCat("::", kHome, "::", Identifier(file));
}

}  // namespace darpc::codegen
