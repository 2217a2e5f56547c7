#pragma once

#include <string>

#include "darpc/dynamic_stub.h"
#include "google/protobuf/descriptor.h"

namespace darpc::command {

// Returns a stub for a method of one of gRPC's standard services. darpc's own .proto files describe
// those under other packages, so the method is looked up there and then moved to `package`.
DynamicStub GrpcStub(const Channel& channel, const google::protobuf::MethodDescriptor& method,
                     const std::string& package);

}  // namespace darpc::command
