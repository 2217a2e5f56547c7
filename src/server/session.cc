#include "src/server/session.h"

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/base/random.h"
#include "src/protocol/stream.h"
#include "src/server/reactor.h"

namespace darpc::internal {
namespace {

using Ran = ServerEndpoint::Ran;

ServerEndpoint::Settings SettingsOf(const Reactor& reactor) {
  const ServerOptions& options = reactor.options();
  return {options.queue_depth,       options.max_unfinished_calls,
          options.handshake_timeout, options.probe_interval,
          reactor.index(),           static_cast<int>(reactor.group().cores().size()),
          options.max_message_size,  options.max_unfinished_bytes,
          options.max_streams,       options.keys};
}

absl::Status RunHook(RunningHandler& running_handler, const std::string_view& name,
                     absl::FunctionRef<absl::Status()> hook) {
  const RunningHandler::Scope scope(running_handler, name);
  try {
    return hook();
  } catch (...) {
    return ExceptionStatus(name);
  }
}

}  // namespace

Session::Session(Reactor& reactor, uint64_t id, std::unique_ptr<Link> link)
    : reactor_(reactor),
      id_(id),
      public_id_(id),
      endpoint_(reactor.loop(), std::move(link), SettingsOf(reactor), *this),
      chosen_core_(reactor.index()) {}

Loop& Session::loop() const { return reactor_.loop(); }

const Core& Session::core() const { return cores()[reactor_.index()]; }

std::span<const Core> Session::cores() const { return reactor_.group().cores(); }

std::string_view Session::key_name() const {
  return endpoint_.key() != nullptr ? std::string_view(endpoint_.key()->name) : std::string_view();
}

const std::shared_ptr<TransferHandle>& Session::transfer_handle() {
  if (transfer_handle_ == nullptr) transfer_handle_ = std::make_shared<TransferHandle>(endpoint_);
  return transfer_handle_;
}

absl::StatusOr<Grant> Session::GrantAccess(Buffer buffer, Access access) {
  if (!loop().IsHeldByThisThread()) {
    return absl::FailedPreconditionError(
        "GrantAccess() is for the connection's core; see Core::Run()");
  }
  return transfer_handle()->GrantAccess(std::move(buffer), access);
}

// Opening.

absl::Status Session::OnHello(std::string_view greeting, RedirectToken token) {
  greeted_ = true;
  DARPC_RETURN_IF_ERROR(reactor_.OnProven(id_));
  if (std::optional<RedirectedClient> client =
          reactor_.redirects().Admit(token, endpoint_.link_info(), endpoint_.key())) {
    public_id_ = client->id;
    greeting_ = std::move(client->greeting);
    states() = std::move(client->states);
    return RunOpenHook();
  }
  greeting_ = greeting;
  DARPC_RETURN_IF_ERROR(RunAcceptHook());
  // If the hook has closed the connection, a redirect must not let the client back in.
  if (chosen_core_ == reactor_.index() || !endpoint_.accepting()) return RunOpenHook();
  Redirect();
  return absl::OkStatus();
}

absl::Status Session::RunAcceptHook() {
  const auto& hook = reactor_.options().hooks.accept;
  if (!hook) return absl::OkStatus();
  in_accept_hook_ = true;
  absl::Status verdict =
      RunHook(reactor_.running_handler(), RunningHandler::kAcceptHook, [&] { return hook(*this); });
  in_accept_hook_ = false;
  return verdict;
}

absl::Status Session::RunOpenHook() {
  opened_ = true;
  reactor_.registry().Add(*this);
  const auto& hook = reactor_.options().hooks.open;
  if (!hook) return absl::OkStatus();
  // An exception closes the connection, because handlers may rely on state that the hook sets up.
  return RunHook(reactor_.running_handler(), RunningHandler::kOpenHook, [&] {
    hook(*this);
    return absl::OkStatus();
  });
}

absl::Status Session::ChooseCore(int index) {
  if (!loop().IsHeldByThisThread() || !in_accept_hook_) {
    return absl::FailedPreconditionError("ChooseCore() is for the accept hook alone");
  }
  if (index < 0 || index >= std::ssize(cores())) {
    return absl::InvalidArgumentError(Cat("the accept hook chose core ", index,
                                          ", but the server's cores are 0 to ",
                                          cores().size() - 1));
  }
  chosen_core_ = index;
  return absl::OkStatus();
}

void Session::Redirect() {
  const RedirectToken token{RandomSecret()};
  reactor_.group().reactors()[chosen_core_]->Expect(
      token, {public_id_, transport(), peer().host, endpoint_.key(), greeting_,
              std::exchange(states(), {})});
  redirected_ = true;
  reactor_.DecrementLoad(id_);
  endpoint_.Redirect(chosen_core_, token);
}

// Calls.

void Session::OnRequest(const IncomingCall& call) {
  if (call.method != last_id_ || last_method_ == nullptr) {
    last_id_ = call.method;
    last_method_ = reactor_.group().methods().Find(call.method);
  }
  const BoundMethod* const method = last_method_;
  if (method == nullptr || call.streaming != method->handler->method->streaming) [[unlikely]] {
    return RefuseMismatch(call, method);
  }
  std::unique_ptr<CallContext> context = reactor_.contexts().Take(*method);
  if (Message* request = context->request(); request != nullptr && !Parse(call.message, *request))
      [[unlikely]] {
    return RefuseUnparsable(call, *request);
  }
  context->Begin(*this, call, endpoint_.loop());
  const absl::Status status = RunHandler(*context);
  if (context->deferred() || context->stream() != nullptr) [[unlikely]] {
    return AddDeferred(std::move(context), status);
  }
  Answer(std::move(context), status);
}

[[gnu::always_inline]] inline absl::Status Session::RunHandler(CallContext& context) {
  const RunningHandler::Scope scope(endpoint_.loop().running_handler(), context.name());
  const std::vector<ServerInterceptor>& interceptors = reactor_.options().interceptors;
  return interceptors.empty() ? context.RunHandler() : context.RunIntercepted(interceptors);
}

void Session::AddDeferred(std::unique_ptr<CallContext> context, const absl::Status& status) {
  const Ticket ticket = context->ticket();
  CallContext& kept = *(deferred_[ticket] = std::move(context));
  kept.deferred() ? kept.KeepHandlerError(status) : OnDeferredAnswer(kept, status);
}

void Session::RefuseMismatch(const IncomingCall& call, const BoundMethod* method) {
  endpoint_.Refuse(
      call, absl::UnimplementedError(method == nullptr
                                         ? "the server has no such method"
                                         : "the server's .proto differs on which side streams"));
}

void Session::RefuseUnparsable(const IncomingCall& call, const Message& request) {
  endpoint_.Refuse(call, absl::InvalidArgumentError(Unparsable("the request", request)));
}

void Session::OnRefused(MethodId method, absl::StatusCode code) {
  const BoundMethod* const known = reactor_.group().methods().Find(method);
  if (known == nullptr) return reactor_.CountUnknownMethod();
  if (MethodMeter* meter = reactor_.MeterFor(*known)) meter->CountRefused(code);
}

[[gnu::always_inline]] inline void Session::Answer(std::unique_ptr<CallContext> context,
                                                   const absl::Status& status) {
  const Message* const reply = context->reply();
  const size_t size = reply != nullptr ? reply->ByteSizeLong() : 0;
  const bool plain = status.ok() && reply != nullptr && endpoint_.IsSmall(size) &&
                     !context->has_finishers() && context->reply_metadata().empty() &&
                     reply->IsInitialized();
  plain ? SendReply(*context, size) : AnswerSlow(*context, status, size);
  reactor_.contexts().Return(std::move(context), size);
}

[[gnu::always_inline]] inline void Session::SendReply(CallContext& context, size_t size) {
  context.CountAnswer(absl::StatusCode::kOk);
  std::byte* const slot = endpoint_.Reply(context.ticket(), size);
  if (slot != nullptr && context.reply() != nullptr) Serialize(*context.reply(), slot);
}

void Session::AnswerSlow(CallContext& context, const absl::Status& returned, size_t size) {
  absl::Status status = returned;
  if (status.ok()) {
    if (const absl::Status fit = CheckReply(context, size); !fit.ok()) {
      status = Prefixed(context.method(), fit);
    }
  }
  if (context.has_finishers()) {
    const absl::Status fit = CheckSize("the reply's metadata", context.reply_metadata());
    context.Finish(fit.ok() ? status : fit);
  }
  if (!context.reply_metadata().empty()) {
    if (const absl::Status sent = SendMetadata(context); !sent.ok()) {
      status = Prefixed(context.method(), sent);
    }
  }
  if (status.ok()) return SendReply(context, size);
  context.CountAnswer(status.code());
  endpoint_.Fail(context.ticket(), status, Ran::kMaybe);
}

absl::Status Session::CheckReply(const CallContext& context, size_t size) {
  if (size > endpoint_.slot_capacity() && context.cancelled()) {
    return absl::DeadlineExceededError("nobody waits for the reply any more");
  }
  if (const Message* reply = context.reply(); reply != nullptr && !reply->IsInitialized()) {
    return absl::InternalError(LacksFields("the reply", *reply));
  }
  return endpoint_.CheckReply(size);
}

absl::Status Session::SendMetadata(CallContext& context) {
  DARPC_RETURN_IF_ERROR(CheckSize("the reply's metadata", context.reply_metadata()));
  endpoint_.SendMetadata(context.ticket(), context.reply_metadata());
  return absl::OkStatus();
}

void Session::OnDeferredAnswer(CallContext& context, const absl::Status& status) {
  const Ticket ticket = context.ticket();
  if (context.stream() == nullptr) return AnswerDeferred(ticket, status);
  // The answer waits for the stream, because OK tells the client that it has had every message.
  context.stream()->Drain([this, ticket, status](const absl::Status& sent) {
    AnswerDeferred(ticket, status.ok() ? sent : status);
  });
}

void Session::AnswerDeferred(Ticket ticket, const absl::Status& status) {
  Answer(std::move(deferred_.extract(ticket).mapped()), status);
  EndIfDone();
}

void Session::OnCancel(Ticket ticket) {
  if (const auto found = deferred_.find(ticket); found != deferred_.end()) {
    found->second->Cancel();
  }
}

std::string_view Session::AnyDeferredMethod() const {
  return deferred_.empty() ? std::string_view() : deferred_.begin()->second->method();
}

// Closing.

void Session::Close(absl::Status reason) {
  if (reason.ok()) reason = absl::UnavailableError("no reason was given");
  if (loop().IsHeldByThisThread()) endpoint_.StopAccepting();
  reactor_.CloseLater(id_, std::move(reason));
}

void Session::OnClosing(const absl::Status& why) {
  if (!greeted_ && absl::IsUnauthenticated(why)) reactor_.OnKeyRefused(peer(), why);
  close_reason_ = why;
  for (const auto& [ticket, context] : deferred_) context->Cancel();
}

void Session::OnGone() {
  gone_ = true;
  if (transfer_handle_ != nullptr) transfer_handle_->Close();
  EndIfDone();
}

void Session::EndIfDone() {
  if (!gone_ || !deferred_.empty()) return;
  if (const auto& hook = reactor_.options().hooks.close; opened_ && hook) {
    const RunningHandler::Scope scope(reactor_.running_handler(), RunningHandler::kCloseHook);
    RunGuarded(RunningHandler::kCloseHook, [&] { hook(*this, close_reason_); });
  }
  reactor_.Remove(id_);
}

}  // namespace darpc::internal
