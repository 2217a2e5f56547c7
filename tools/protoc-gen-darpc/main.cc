// protoc-gen-darpc: the protoc plugin that writes NAME.darpc.h for each NAME.proto.

#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "google/protobuf/compiler/code_generator.h"
#include "google/protobuf/compiler/plugin.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream.h"
#include "tools/protoc-gen-darpc/header.h"
#include "tools/protoc-gen-darpc/names.h"

namespace darpc::codegen {
namespace {

namespace pb = ::google::protobuf;

constexpr char kUsage[] = R"(Writes darpc's services and stubs for a .proto file. protoc runs it.
Usage: protoc-gen-darpc [--help | --version]

Example:
  protoc --cpp_out=. --darpc_out=. greeter.proto
)";

// Returns the status to exit with.
int Print(const char* text) {
  if (std::fputs(text, stdout) >= 0 && std::fflush(stdout) == 0) return 0;
  std::perror("protoc-gen-darpc: cannot write to stdout");
  return 1;
}

class Generator final : public pb::compiler::CodeGenerator {
 public:
  bool Generate(const pb::FileDescriptor* file, const std::string& parameter,
                pb::compiler::GeneratorContext* context, std::string* error) const override {
    if (!parameter.empty()) {
      *error = "unknown option \"" + parameter + "\": protoc-gen-darpc takes none";
      return false;
    }
    const std::unique_ptr<pb::io::ZeroCopyOutputStream> output(
        context->Open(StemOf(*file) + ".darpc.h"));
    pb::io::CodedOutputStream(output.get()).WriteString(GenerateHeader(*file));
    return true;
  }

  uint64_t GetSupportedFeatures() const override { return FEATURE_PROTO3_OPTIONAL; }
};

}  // namespace
}  // namespace darpc::codegen

int main(int argc, char** argv) {
  if (argc == 1 && isatty(STDIN_FILENO) == 0) {
    const darpc::codegen::Generator generator;
    return google::protobuf::compiler::PluginMain(argc, argv, &generator);
  }
  const std::string_view flag = argc == 2 ? argv[1] : "";
  if (flag == "--version") return darpc::codegen::Print("protoc-gen-darpc " DARPC_VERSION "\n");
  if (flag == "--help" || flag == "-h") return darpc::codegen::Print(darpc::codegen::kUsage);
  std::fputs(darpc::codegen::kUsage, stderr);
  return 2;
}
