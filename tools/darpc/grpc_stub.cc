#include "tools/darpc/grpc_stub.h"

#include "google/protobuf/descriptor.pb.h"

namespace darpc::command {

DynamicStub GrpcStub(const Channel& channel, const google::protobuf::MethodDescriptor& method,
                     const std::string& package) {
  google::protobuf::FileDescriptorProto file;
  file.set_name("moved.proto");
  file.set_package(package);
  file.add_dependency(std::string(method.file()->name()));
  method.service()->CopyTo(file.add_service());
  google::protobuf::DescriptorPool pool(google::protobuf::DescriptorPool::generated_pool());
  return {channel, *pool.BuildFile(file)->service(0)->method(method.index())};
}

}  // namespace darpc::command
