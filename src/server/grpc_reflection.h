#pragma once

#include <mutex>

#include "darpc/service.h"
#include "darpc/task.h"
#include "darpc/v1/grpc_reflection.pb.h"
#include "google/protobuf/descriptor_database.h"

namespace darpc::internal {

class ReactorGroup;

// Serves one version of gRPC's server reflection. Every core may call it.
class GrpcReflectionService final : public Service {
 public:
  using Request = v1::grpc_reflection::ServerReflectionRequest;
  using Response = v1::grpc_reflection::ServerReflectionResponse;

  enum class Version { kV1, kV1Alpha };

  GrpcReflectionService(const ReactorGroup& group, Version version);

  absl::Status ServerReflectionInfo(Context& context, Reader<Request>& requests,
                                    Writer<Response>& responses);

 private:
  GrpcReflectionService(const ReactorGroup& group, const ServiceDefinition& definition);

  void IndexFiles();

  // Returns false if the server knows no such file, symbol or extension.
  bool Answer(const Request& request, Response& response);
  void AddWithImports(const google::protobuf::FileDescriptorProto& file, Response& response);

  const ReactorGroup& group_;
  std::once_flag indexed_;
  google::protobuf::SimpleDescriptorDatabase files_;  // Lookups do not change it.
};

}  // namespace darpc::internal
