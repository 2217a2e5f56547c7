#pragma once

#include <string>

#include "google/protobuf/descriptor.h"

namespace darpc::codegen {

// The text of NAME.darpc.h for NAME.proto. It needs no source file beside it.
std::string GenerateHeader(const google::protobuf::FileDescriptor& file);

}  // namespace darpc::codegen
