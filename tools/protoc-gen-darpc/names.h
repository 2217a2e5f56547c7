// How the names in a .proto file are spelled in C++. docs/reference.md states the rules for users.
#pragma once

#include <string>
#include <vector>

#include "google/protobuf/descriptor.h"

namespace darpc::codegen {

struct MethodNames {
  const google::protobuf::MethodDescriptor* descriptor;
  std::string function;  // The member of both the service class and the stub class.
  std::string constant;  // The name of its darpc::internal::Method.
  std::string request;   // Fully qualified, as is `reply`.
  std::string reply;
};

// Every name that the code for one service declares. None hides or collides with another.
struct ServiceNames {
  std::string holder;         // "GreeterRpc".
  std::string service_class;  // "Service", unless a method has that name.
  std::string stub_class;     // "Stub", likewise.
  std::string table_function;
  std::string channel_member;
  std::vector<MethodNames> methods;  // In the file's order.
};

ServiceNames NameService(const google::protobuf::ServiceDescriptor& service);

// The namespace that protoc puts the file's messages in: "a::b", or empty with no package.
std::string NamespaceOf(const google::protobuf::FileDescriptor& file);

// "dir/greeter" for "dir/greeter.proto".
std::string StemOf(const google::protobuf::FileDescriptor& file);

// Returns false for a name in CamelCase, which by convention is left to types and functions.
bool MayBeMacro(const std::string& name);

}  // namespace darpc::codegen
