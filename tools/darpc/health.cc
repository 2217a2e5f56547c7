#include "tools/darpc/health.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "darpc/v1/grpc_health.pb.h"
#include "darpc/v1/health.darpc.h"
#include "src/program/printable.h"
#include "tools/darpc/grpc_stub.h"
#include "tools/darpc/output.h"
#include "tools/darpc/reflection.h"
#include "tools/darpc/suggestion.h"

namespace darpc::command {
namespace {

absl::StatusOr<v1::CheckHealthReply> AskHealth(const Session& session, const std::string& service) {
  if (!session.is_grpc()) {
    v1::CheckHealthRequest request;
    request.set_service(service);
    return v1::HealthRpc::Stub(session.channel()).Check(request, session.Options()).Get();
  }
  v1::grpc_health::HealthCheckRequest request;
  v1::grpc_health::HealthCheckResponse response;
  request.set_service(service);
  const auto& check =
      *v1::grpc_health::HealthCheckRequest::descriptor()->file()->service(0)->method(0);
  absl::Status status = GrpcStub(session.channel(), check, "grpc.health.v1")
                            .Call(request, &response, session.Options())
                            .Get();
  if (absl::IsUnimplemented(status)) {
    return absl::UnimplementedError("the server does not offer grpc.health.v1.Health");
  }
  if (!status.ok()) return status;
  v1::CheckHealthReply reply;
  reply.set_serving(response.status() == v1::grpc_health::HealthCheckResponse::SERVING);
  return reply;
}

}  // namespace

absl::Status Health(const Target& target, const std::string& service) {
  const absl::StatusOr<Session> session = Session::Open(target);
  if (!session.ok()) return session.status();

  const absl::StatusOr<v1::CheckHealthReply> reply = AskHealth(*session, service);
  if (absl::IsNotFound(reply.status())) {
    const absl::StatusOr<std::vector<std::string>> services = FetchServiceNames(*session);
    return Failure(
        absl::NotFoundError(absl::StrCat("the server has no service ", program::Quoted(service),
                                         services.ok() ? Suggestion(service, *services) : "")));
  }
  if (!reply.ok()) return Failure(reply.status());
  if (reply->serving()) {
    std::string text = "serving\n";
    for (const v1::CheckHealthReply::Service& other : reply->unhealthy_services()) {
      absl::StrAppend(
          &text, program::Printable(other.name() + " is not serving: " + other.reason()), "\n");
    }
    return Print(text);
  }

  const std::string reason = reply->reason().empty() ? "" : ": " + reply->reason();
  absl::Status outcome = Print(absl::StrCat("not serving", program::Printable(reason), "\n"));
  outcome.Update(absl::UnavailableError(
      absl::StrCat(service.empty() ? target.address : service, " is not serving")));
  return outcome;
}

}  // namespace darpc::command
