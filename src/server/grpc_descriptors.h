#pragma once

#include <string>
#include <string_view>

#include "google/protobuf/descriptor.h"

namespace darpc::internal {

// Returns a serialised FileDescriptorSet of `file`, with gRPC's own names for it and its package.
std::string DescribeAs(const google::protobuf::FileDescriptor& file, std::string_view name,
                       std::string_view package);

}  // namespace darpc::internal
