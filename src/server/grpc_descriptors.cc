#include "src/server/grpc_descriptors.h"

#include "google/protobuf/descriptor.pb.h"
#include "src/base/text.h"

namespace darpc::internal {

std::string DescribeAs(const google::protobuf::FileDescriptor& file, std::string_view name,
                       std::string_view package) {
  google::protobuf::FileDescriptorSet files;
  google::protobuf::FileDescriptorProto& copy = *files.add_file();
  file.CopyTo(&copy);
  const auto rename = [&](std::string& type) { type.replace(1, file.package().size(), package); };
  for (auto& message : *copy.mutable_message_type()) {
    for (auto& field : *message.mutable_field()) {
      if (field.has_type_name()) rename(*field.mutable_type_name());
    }
  }
  for (auto& method : *copy.mutable_service(0)->mutable_method()) {
    rename(*method.mutable_input_type());
    rename(*method.mutable_output_type());
  }
  copy.set_name(Cat(name));
  copy.set_package(Cat(package));
  return files.SerializeAsString();
}

}  // namespace darpc::internal
