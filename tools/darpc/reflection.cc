#include "tools/darpc/reflection.h"

#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "darpc/v1/grpc_reflection.pb.h"
#include "darpc/v1/reflection.darpc.h"
#include "tools/darpc/grpc_stub.h"

namespace darpc::command {
namespace {

using google::protobuf::FileDescriptorProto;
using google::protobuf::FileDescriptorSet;
using GrpcQuestion = v1::grpc_reflection::ServerReflectionRequest;
using GrpcAnswer = v1::grpc_reflection::ServerReflectionResponse;

absl::Status MalformedDescription(const std::string& what) {
  return absl::DataLossError("the server's description of " + what + " is malformed");
}

absl::StatusOr<GrpcAnswer> AskVersion(const Session& session, const std::string& package,
                                      const GrpcQuestion& question) {
  const auto& method = *GrpcQuestion::descriptor()->file()->service(0)->method(0);
  auto stream = GrpcStub(session.channel(), method, package).StreamBoth(session.Options());
  stream.Write(question).Detach();
  const absl::StatusOr<std::optional<DynamicStub::Opaque>> read = stream.Read().Get();
  if (!read.ok()) return read.status();
  GrpcAnswer answer;
  const std::optional<DynamicStub::Opaque>& reply = *read;
  if (!reply.has_value() || !answer.ParseFromString(reply->SerializeAsString())) {
    return MalformedDescription("its services");
  }
  stream.Finish().Detach();
  if (!answer.has_error_response()) return answer;
  return absl::NotFoundError("the server's reflection reports: " +
                             answer.error_response().error_message());
}

// Many servers have only the older version.
absl::StatusOr<GrpcAnswer> AskGrpc(const Session& session, const GrpcQuestion& question) {
  absl::StatusOr<GrpcAnswer> answer = AskVersion(session, "grpc.reflection.v1", question);
  if (!absl::IsUnimplemented(answer.status())) return answer;
  return AskVersion(session, "grpc.reflection.v1alpha", question);
}

// Puts a gRPC server's files in order. The server sends them in any order, and need not send a
// file's imports unless it is asked for them.
class GrpcFiles {
 public:
  explicit GrpcFiles(const Session& session) : session_(session) {}

  absl::StatusOr<FileDescriptorSet> Of(const std::string& service) {
    GrpcQuestion question;
    question.set_file_containing_symbol(service);
    if (absl::Status fetched = Fetch(question); !fetched.ok()) return fetched;
    for (const auto& [name, file] : std::map(received_)) AddAfterImports(name);
    return ordered_;
  }

 private:
  absl::Status Fetch(const GrpcQuestion& question) {
    const absl::StatusOr<GrpcAnswer> answer = AskGrpc(session_, question);
    if (!answer.ok()) return Failure(answer.status());
    for (const std::string& bytes : answer->file_descriptor_response().file_descriptor_proto()) {
      FileDescriptorProto file;
      if (!file.ParseFromString(bytes)) return MalformedDescription("a file");
      received_.try_emplace(file.name(), file);
    }
    return absl::OkStatus();
  }

  // NOLINTNEXTLINE(misc-no-recursion): it visits each file once.
  void AddAfterImports(const std::string& name) {
    if (!visited_.insert(name).second) return;
    if (!received_.contains(name)) {
      GrpcQuestion question;
      question.set_file_by_filename(name);
      // Building the files reports an import that is missing.
      if (!Fetch(question).ok() || !received_.contains(name)) return;
    }
    const FileDescriptorProto& file = received_.at(name);
    for (const std::string& import : file.dependency()) AddAfterImports(import);
    *ordered_.add_file() = file;
  }

  const Session& session_;
  std::map<std::string, FileDescriptorProto> received_;
  std::set<std::string> visited_;
  FileDescriptorSet ordered_;
};

absl::StatusOr<std::vector<std::string>> ListServices(const Session& session) {
  if (!session.is_grpc()) {
    const absl::StatusOr<v1::ListServicesReply> reply =
        v1::ReflectionRpc::Stub(session.channel()).ListServices({}, session.Options()).Get();
    if (!reply.ok()) return reply.status();
    return std::vector<std::string>(reply->services().begin(), reply->services().end());
  }
  GrpcQuestion question;
  question.set_list_services("*");
  const absl::StatusOr<GrpcAnswer> answer = AskGrpc(session, question);
  if (!answer.ok()) return answer.status();
  std::set<std::string> names;
  for (const auto& service : answer->list_services_response().service())
    names.insert(service.name());
  return std::vector(names.begin(), names.end());
}

}  // namespace

absl::StatusOr<std::vector<std::string>> FetchServiceNames(const Session& session) {
  absl::StatusOr<std::vector<std::string>> names = ListServices(session);
  if (absl::IsUnimplemented(names.status())) {
    return Failure(absl::UnimplementedError(absl::StrCat(
        "reflection is switched off on ", session.address(),
        ", so its services are unknown; start the server with ",
        session.is_grpc() ? "gRPC's reflection" : "ServerOptions::reflection", " on")));
  }
  if (!names.ok()) return Failure(names.status());
  return names;
}

absl::StatusOr<FileDescriptorSet> FetchFiles(const Session& session, const std::string& service) {
  if (session.is_grpc()) return GrpcFiles(session).Of(service);
  v1::DescribeServiceRequest request;
  request.set_service(service);
  const auto reply =
      v1::ReflectionRpc::Stub(session.channel()).DescribeService(request, session.Options()).Get();
  if (!reply.ok()) return Failure(reply.status());
  FileDescriptorSet files;
  if (!files.ParseFromString(reply->files())) return MalformedDescription(service);
  return files;
}

}  // namespace darpc::command
