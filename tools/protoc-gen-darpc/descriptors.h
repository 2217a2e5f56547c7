// Generates the descriptors that reflection serves for a .proto file. They are part of the
// generated header because protobuf's own pool lacks the files of the lite runtime, and those that
// the linker has left out.
#pragma once

#include <string>

#include "google/protobuf/descriptor.h"

namespace darpc::codegen {

// Returns C++ that defines a string_view of the serialised FileDescriptorSet of `file` and all its
// imports.
std::string DefineDescriptors(const google::protobuf::FileDescriptor& file);

// The full name of that constant.
std::string DescriptorsName(const google::protobuf::FileDescriptor& file);

}  // namespace darpc::codegen
