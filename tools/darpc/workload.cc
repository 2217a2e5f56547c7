#include "tools/darpc/workload.h"

#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "darpc/task.h"

namespace darpc::command {
namespace {

using Messages = Workload::Messages;

absl::StatusOr<std::vector<Opaque>> ReadAll(const pb::MethodDescriptor& method,
                                            Requests& requests) {
  std::vector<Opaque> all;
  if (!method.client_streaming()) {
    absl::StatusOr<Opaque> request = requests.Only();
    if (!request.ok()) return request.status();
    all.push_back(*std::move(request));
    return all;
  }
  for (size_t bytes = 0; bytes <= kMaxTextBytes; bytes += all.back().SpaceUsedLong()) {
    absl::StatusOr<std::optional<Opaque>> request = requests.Next();
    if (!request.ok()) return request.status();
    if (!request->has_value()) return all;
    all.push_back(**std::move(request));
  }
  return absl::InvalidArgumentError(absl::StrCat("the requests take more than ",
                                                 kMaxTextBytes >> 20,
                                                 " MiB of memory; give a shorter stream"));
}

// Half-closes after the last request, or cancels the call if one cannot be sent.
template <typename Stream>
Task<> SendAll(std::shared_ptr<Stream> stream, Messages requests) {
  for (const Opaque& request : *requests) {
    if (absl::Status sent = co_await stream->Write(request); !sent.ok()) {
      stream->Cancel();
      co_return sent;
    }
  }
  stream->CloseWrites().Detach();
  co_return absl::OkStatus();
}

template <typename Stream>
Task<> ReceiveAll(std::shared_ptr<Stream> stream) {
  for (;;) {
    const absl::StatusOr<std::optional<Opaque>> reply = co_await stream->Read();
    if (!reply.ok() || !reply->has_value()) co_return reply.status();
  }
}

absl::Status CombinedStatus(const absl::Status& call, const absl::Status& sent) {
  return absl::IsCancelled(call) && !sent.ok() ? sent : call;
}

Task<> SendAndFinish(std::shared_ptr<ClientWriter<pb::Message, Opaque>> stream, Messages requests) {
  Task<> sending = SendAll(stream, std::move(requests));
  const absl::Status sent = co_await sending;
  const absl::StatusOr<Opaque> reply = co_await stream->Finish();
  co_return CombinedStatus(reply.status(), sent);
}

Task<> SendAndReceive(std::shared_ptr<ClientReaderWriter<pb::Message, Opaque>> stream,
                      Messages requests) {
  Task<> sending = SendAll(stream, std::move(requests));
  Task<> receiving = ReceiveAll(stream);
  const absl::Status received = co_await receiving;
  const absl::Status sent = co_await sending;
  co_return CombinedStatus(received, sent);
}

template <typename Stream>
std::shared_ptr<Stream> Shared(Stream stream) {
  return std::make_shared<Stream>(std::move(stream));
}

}  // namespace

absl::StatusOr<Workload> Workload::Create(const Session& session,
                                          const pb::MethodDescriptor& method, Requests& requests,
                                          const CallOptions& options) {
  absl::StatusOr<std::vector<Opaque>> all = ReadAll(method, requests);
  if (!all.ok()) return all.status();
  return Workload(session, method, Shared(*std::move(all)), options);
}

Workload::Workload(const Session& session, const pb::MethodDescriptor& method, Messages requests,
                   const CallOptions& options)
    : method_(&method),
      stub_(session.channel(), method),
      options_(options),
      requests_(std::move(requests)) {}

Future<> Workload::Start() {
  if (method_->client_streaming()) {
    return method_->server_streaming()
               ? SendAndReceive(Shared(stub_.StreamBoth(options_)), requests_)
               : SendAndFinish(Shared(stub_.StreamRequests(options_)), requests_);
  }
  if (method_->server_streaming()) {
    return ReceiveAll(Shared(stub_.StreamReplies(requests_->front(), options_)));
  }
  return stub_.Call(requests_->front(), &reply_, options_);
}

}  // namespace darpc::command
