#include "tools/darpc/health.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "darpc/v1/health.darpc.h"
#include "src/program/printable.h"
#include "tools/darpc/output.h"
#include "tools/darpc/schema.h"
#include "tools/darpc/suggestion.h"

namespace darpc::command {

absl::Status Health(const Target& target, const std::string& service) {
  const absl::StatusOr<Session> session = Session::Open(target);
  if (!session.ok()) return session.status();

  v1::CheckHealthRequest request;
  request.set_service(service);
  const absl::StatusOr<v1::CheckHealthReply> reply =
      v1::HealthRpc::Stub(session->channel()).Check(request, session->Options()).Get();
  if (absl::IsNotFound(reply.status())) {
    const absl::StatusOr<std::vector<std::string>> services = FetchServiceNames(*session);
    return Failure(
        absl::NotFoundError(absl::StrCat("the server has no service ", program::Quoted(service),
                                         services.ok() ? Suggestion(service, *services) : "")));
  }
  if (!reply.ok()) return Failure(reply.status());
  if (reply->serving()) return Print("serving\n");

  const std::string reason = reply->reason().empty() ? "" : ": " + reply->reason();
  absl::Status outcome = Print(absl::StrCat("not serving", program::Printable(reason), "\n"));
  outcome.Update(absl::UnavailableError(
      absl::StrCat(service.empty() ? target.address : service, " is not serving")));
  return outcome;
}

}  // namespace darpc::command
