#include "tools/darpc/call.h"

#include <memory>
#include <optional>
#include <thread>

#include "absl/time/clock.h"
#include "darpc/dynamic_stub.h"
#include "tools/darpc/answer_details.h"
#include "tools/darpc/input.h"
#include "tools/darpc/json_codec.h"
#include "tools/darpc/requests.h"
#include "tools/darpc/schema.h"

namespace darpc::command {
namespace {

// Sends every request and half-closes. On an error it cancels the call, so that the server does not
// mistake a part of the stream for the whole.
template <typename Stream>
absl::Status Upload(Requests& requests, Stream& stream) {
  for (;;) {
    const absl::StatusOr<std::optional<Opaque>> request = requests.Next();
    if (request.ok() && !request->has_value()) {
      stream.CloseWrites().Detach();
      return absl::OkStatus();
    }
    absl::Status sent = request.ok() ? Failure(stream.Write(**request).Get()) : request.status();
    if (!sent.ok()) {
      stream.Cancel();
      return absl::IsDeadlineExceeded(sent) ? Failure(sent) : sent;
    }
  }
}

// If `Upload` cancelled the call, the result is Upload's error. Otherwise it is the call's own
// status.
absl::Status CommandStatus(const absl::Status& call, const absl::Status& upload) {
  if (absl::IsInvalidArgument(upload)) return upload;
  const bool upload_failed = !upload.ok() && !absl::IsCancelled(upload);
  return absl::IsCancelled(call) && upload_failed ? upload : Failure(call);
}

// Makes one call: it reads the requests from the input, and prints the replies.
class Caller {
 public:
  Caller(const Session& session, const Schema& schema, const pb::MethodDescriptor& method,
         Input& input, std::span<const Attachment> attachments)
      : schema_(schema),
        stub_(session.channel(), method),
        options_(session.Options(absl::InfiniteDuration())),
        input_(input),
        requests_(input, method, schema),
        replies_(*method.output_type()) {
    options_.attachments = attachments;
    options_.reply_metadata = &reply_metadata_;
  }

  absl::Status Run(const pb::MethodDescriptor& method) {
    if (method.client_streaming())
      return method.server_streaming() ? StreamBoth() : StreamRequests();
    return method.server_streaming() ? StreamReplies() : Unary();
  }

 private:
  absl::Status Unary() {
    const absl::StatusOr<Opaque> request = requests_.Only();
    if (!request.ok()) return request.status();
    Opaque reply;
    const absl::Status call = Shown(stub_.Call(*request, &reply, options_).Get());
    return call.ok() ? replies_.Print(reply, Layout::kIndented) : Failure(call);
  }

  absl::Status StreamReplies() {
    const absl::StatusOr<Opaque> request = requests_.Only();
    if (!request.ok()) return request.status();
    auto stream = stub_.StreamReplies(*request, options_);
    const absl::Status printed = PrintAll(stream);
    return printed.ok() ? Failure(Shown(stream.Finish().Get())) : printed;
  }

  absl::Status StreamRequests() {
    input_.set_deadline(absl::Now() + options_.timeout);
    auto stream = stub_.StreamRequests(options_);
    const absl::Status upload = Upload(requests_, stream);
    const absl::StatusOr<Opaque> reply = stream.Finish().Get();
    const absl::Status verdict = CommandStatus(Shown(reply.status()), upload);
    return verdict.ok() ? replies_.Print(*reply, Layout::kIndented) : verdict;
  }

  // Input, output and either direction of the stream may each block, so a thread does the sending.
  absl::Status StreamBoth() {
    auto stream = stub_.StreamBoth(options_);
    absl::Status upload;
    std::thread uploader([&] { upload = Upload(requests_, stream); });
    const absl::Status printed = PrintAll(stream);
    if (!printed.ok()) stream.Cancel();
    input_.Abandon();
    uploader.join();
    return printed.ok() ? CommandStatus(Shown(stream.Finish().Get()), upload) : printed;
  }

  // Shows what came with the answer, and returns its status.
  absl::Status Shown(absl::Status answer) const {
    ShowAnswerDetails(reply_metadata_, answer, schema_);
    return answer;
  }

  // Prints replies until the call ends. It fails only if a reply cannot be printed.
  absl::Status PrintAll(Reader<Opaque>& stream) {
    for (;;) {
      const absl::StatusOr<std::optional<Opaque>> reply = stream.Read().Get();
      if (!reply.ok() || !reply->has_value()) return absl::OkStatus();
      if (absl::Status printed = replies_.Print(**reply, Layout::kOneLine); !printed.ok()) {
        return printed;
      }
    }
  }

  const Schema& schema_;
  const DynamicStub stub_;
  CallOptions options_;
  Metadata reply_metadata_;
  Input& input_;
  Requests requests_;
  JsonCodec replies_;
};

}  // namespace

absl::Status Call(const Target& target, const Invocation& invocation) {
  const absl::StatusOr<std::unique_ptr<Input>> input = Input::Open(invocation.json);
  if (!input.ok()) return input.status();
  const absl::StatusOr<Session> session = Session::Open(target);
  if (!session.ok()) return session.status();
  const absl::StatusOr<Schema> schema = Schema::Fetch(*session);
  if (!schema.ok()) return schema.status();
  const absl::StatusOr<const pb::MethodDescriptor*> found = schema->FindMethod(invocation.method);
  if (!found.ok()) return found.status();

  const absl::StatusOr<Attachments> attachments = Attachments::Open(invocation.attachments);
  if (!attachments.ok()) return attachments.status();
  const absl::Status status =
      Caller(*session, *schema, **found, **input, attachments->list()).Run(**found);
  return status.ok() ? attachments->Save() : status;
}

}  // namespace darpc::command
