// Answers the calls that are deferred, that fail, or whose replies are not small and plain.

#include "src/base/errors.h"
#include "src/protocol/stream.h"
#include "src/server/call_runner.h"
#include "src/server/reactor.h"

namespace darpc::internal {

void CallRunner::AddDeferred(Call context, const absl::Status& status) {
  wire_.Charge(context->footprint());
  context->history().defers = true;
  const Ticket ticket = context->ticket();
  CallContext& kept = *(deferred_[ticket] = std::move(context));
  if (kept.marked_cancelled()) Cancel(kept);
  kept.deferred() ? kept.KeepHandlerError(status) : OnDeferredAnswer(kept, status);
}

void CallRunner::OnDeferredAnswer(CallContext& context, const absl::Status& status) {
  const Loop::Hold hold(loop_);
  const Ticket ticket = context.ticket();
  if (context.stream() == nullptr) return AnswerDeferred(ticket, status);
  // The answer waits for the stream, because OK tells the client that it has had every message.
  context.stream()->Drain([this, ticket, status](const absl::Status& sent) {
    const Loop::Hold again(loop_);
    AnswerDeferred(ticket, status.ok() ? sent : status);
  });
}

void CallRunner::AnswerDeferred(Ticket ticket, const absl::Status& status) {
  Call context = std::move(deferred_.extract(ticket).mapped());
  wire_.Refund(context->footprint());
  Answer(std::move(context), status);
  session_.EndIfDone();
}

void CallRunner::AnswerSlow(Call context, const absl::Status& status, size_t size) {
  if (!status.ok()) return SendAnswer(std::move(context), status, size, {});
  if (size > kLargestUnaskedRequest) {
    context->history().large_reply_size = size;
    had_large_reply_ = true;
  }
  if (const absl::Status fit = CheckReply(*context, size); !fit.ok()) {
    const absl::Status named = Prefixed(context->method(), fit);
    return SendAnswer(std::move(context), named, size, {});
  }
  if (wire_.IsSmallReply(size)) return SendAnswer(std::move(context), status, size, {});

  auto serialize = [&reply = *context->reply(), size]() -> absl::StatusOr<MessageBuffer> {
    MessageBuffer buffer;
    DARPC_RETURN_IF_ERROR(SerializeInto(buffer, reply, size));
    return buffer;
  };
  auto send = [this, context = std::move(context),
               size](absl::StatusOr<MessageBuffer> buffer) mutable {
    const absl::Status outcome = buffer.status();
    SendAnswer(std::move(context), outcome, size, std::move(buffer).value_or(MessageBuffer()));
  };
  const WorkerPool* const codec = CodecFor(size);
  if (codec == nullptr) return send(serialize());
  ++codec_jobs_;
  Block();
  codec->Run(serialize).Then(
      [this, send = std::move(send), charge = MemoryCharge(wire_.endpoint().account(), size)](
          absl::StatusOr<MessageBuffer> buffer) mutable {
        const Loop::Hold hold(loop_);
        send(std::move(buffer));
        OnCodecJobDone();
      });
}

absl::Status CallRunner::CheckReply(const CallContext& context, size_t size) {
  if (!wire_.IsSmallReply(size) && context.cancelled()) {
    return absl::DeadlineExceededError("nobody waits for the reply any more");
  }
  if (const Message* reply = context.reply(); reply != nullptr && !reply->IsInitialized()) {
    return absl::InternalError(LacksFields("the reply", *reply));
  }
  return wire_.CheckReply(size);
}

void CallRunner::SendAnswer(Call context, absl::Status status, size_t size,
                            MessageBuffer large_reply) {
  if (!status.ok() && status == ShedError())
    reactor_.CountShed(context->bound_method());  // A worker pool has shed it.
  const auto check_metadata = [&] { return wire_.CheckMetadata(context->reply_metadata()); };
  if (context->has_finishers()) {
    const absl::Status fit = check_metadata();
    const Loop::ApplicationScope scope(loop_, context->name());
    context->Finish(fit.ok() ? status : fit);
  }
  if (const absl::Status fit = check_metadata(); !fit.ok()) {
    status = Prefixed(context->method(), fit);
  } else {
    wire_.SendMetadata(context->ticket(), context->reply_metadata());
  }

  if (!status.ok()) {
    context->CountAnswer(status.code());
    wire_.Fail(context->ticket(), status, ServerProtocol::Ran::kMaybe);
  } else if (wire_.IsSmallReply(size)) {
    SendSmallReply(wire_, *context, size);
  } else {
    context->CountAnswer(absl::StatusCode::kOk);
    wire_.ReplyLarge(context->ticket(), std::move(large_reply));
  }

  const WorkerPool* const codec = CodecFor(std::max(context->request_size(), size));
  if (codec == nullptr) return CallContextPool::Return(std::move(context), size);
  codec->Run([messages = CallContext::TakeMessages(std::move(context))] {}).Detach();
}

}  // namespace darpc::internal
