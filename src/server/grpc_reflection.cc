#include "src/server/grpc_reflection.h"

#include <array>
#include <set>
#include <string>
#include <vector>

#include "google/protobuf/descriptor.pb.h"
#include "src/server/grpc_descriptors.h"
#include "src/server/reactor_group.h"

namespace darpc::internal {
namespace {

using google::protobuf::FileDescriptorProto;

constexpr std::array kReflectionMethods = {
    Method("grpc.reflection.v1.ServerReflection/ServerReflectionInfo", Repeatable::kYes,
           Streaming::kBoth),
    Method("grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", Repeatable::kYes,
           Streaming::kBoth)};
constexpr std::array kReflectionHandlers = {
    MakeHandler<&GrpcReflectionService::ServerReflectionInfo>(kReflectionMethods[0]),
    MakeHandler<&GrpcReflectionService::ServerReflectionInfo>(kReflectionMethods[1])};

ServiceDefinition DefinitionOfReflection(GrpcReflectionService::Version version) {
  const auto& file = *GrpcReflectionService::Request::descriptor()->file();
  static const auto& descriptors = *new std::array{
      DescribeAs(file, "grpc/reflection/v1/reflection.proto", "grpc.reflection.v1"),
      DescribeAs(file, "grpc/reflection/v1alpha/reflection.proto", "grpc.reflection.v1alpha")};
  const auto index = static_cast<size_t>(version);
  const std::string_view method = kReflectionMethods[index].name;
  return {method.substr(0, method.find('/')), {&kReflectionHandlers[index], 1}, descriptors[index]};
}

}  // namespace

GrpcReflectionService::GrpcReflectionService(const ReactorGroup& group, Version version)
    : GrpcReflectionService(group, DefinitionOfReflection(version)) {}

GrpcReflectionService::GrpcReflectionService(const ReactorGroup& group,
                                             const ServiceDefinition& definition)
    : Service(definition.name, definition.handlers, definition.descriptors), group_(group) {}

void GrpcReflectionService::IndexFiles() {
  for (const auto& [name, service] : group_.methods().services()) {
    const std::string_view bytes = PrivateAccess::DefinitionOf(*service).descriptors;
    google::protobuf::FileDescriptorSet files;
    FileDescriptorProto known;
    if (files_.FindFileContainingSymbol(std::string(name), &known) ||
        !files.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      continue;
    }
    for (const FileDescriptorProto& file : files.file()) {
      if (!files_.FindFileByName(file.name(), &known)) files_.Add(file);
    }
  }
}

absl::Status GrpcReflectionService::ServerReflectionInfo(Context& /*context*/,
                                                         Reader<Request>& requests,
                                                         Writer<Response>& responses) {
  std::call_once(indexed_, &GrpcReflectionService::IndexFiles, this);
  for (;;) {
    const absl::StatusOr<std::optional<Request>> read = co_await requests.Read();
    if (!read.ok()) co_return read.status();
    const std::optional<Request>& request = *read;
    if (!request.has_value()) co_return absl::OkStatus();
    Response response;
    response.set_valid_host(request->host());
    *response.mutable_original_request() = *request;
    if (!Answer(*request, response)) {
      response.mutable_error_response()->set_error_code(
          static_cast<int>(absl::StatusCode::kNotFound));
      response.mutable_error_response()->set_error_message(
          "the server has no such file, symbol or extension");
    }
    const absl::Status sent = co_await responses.Write(response);
    if (!sent.ok()) co_return sent;
  }
}

bool GrpcReflectionService::Answer(const Request& request, Response& response) {
  FileDescriptorProto file;
  bool found = false;
  switch (request.message_request_case()) {
    case Request::kListServices:
      for (const auto& [name, service] : group_.methods().services()) {
        response.mutable_list_services_response()->add_service()->set_name(std::string(name));
      }
      return true;
    case Request::kAllExtensionNumbersOfType: {
      const std::string& type = request.all_extension_numbers_of_type();
      std::vector<int> numbers;
      files_.FindAllExtensionNumbers(type, &numbers);
      auto& list = *response.mutable_all_extension_numbers_response();
      list.set_base_type_name(type);
      list.mutable_extension_number()->Add(numbers.begin(), numbers.end());
      return files_.FindFileContainingSymbol(type, &file);
    }
    case Request::kFileByFilename:
      found = files_.FindFileByName(request.file_by_filename(), &file);
      break;
    case Request::kFileContainingSymbol:
      found = files_.FindFileContainingSymbol(request.file_containing_symbol(), &file);
      break;
    case Request::kFileContainingExtension:
      found = files_.FindFileContainingExtension(
          request.file_containing_extension().containing_type(),
          request.file_containing_extension().extension_number(), &file);
      break;
    case Request::MESSAGE_REQUEST_NOT_SET:
      break;
  }
  if (found) AddWithImports(file, response);
  return found;
}

void GrpcReflectionService::AddWithImports(const FileDescriptorProto& file, Response& response) {
  std::set<std::string> seen;
  for (std::vector<FileDescriptorProto> left = {file}; !left.empty();) {
    const FileDescriptorProto next = std::move(left.back());
    left.pop_back();
    response.mutable_file_descriptor_response()->add_file_descriptor_proto(
        next.SerializeAsString());
    for (const std::string& import : next.dependency()) {
      if (FileDescriptorProto imported;
          seen.insert(import).second && files_.FindFileByName(import, &imported)) {
        left.push_back(std::move(imported));
      }
    }
  }
}

}  // namespace darpc::internal
