#include "src/server/session.h"

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/base/random.h"
#include "src/endpoint/stream.h"
#include "src/server/worker.h"

namespace darpc::internal {
namespace {

using Ran = ServerEndpoint::Ran;

ServerEndpoint::Settings SettingsOf(const Worker& worker) {
  const ServerOptions& options = worker.options();
  return {options.queue_depth,
          options.max_unfinished_calls,
          options.handshake_timeout,
          options.probe_interval,
          worker.index(),
          static_cast<int>(worker.team().cores().size()),
          options.max_message_size,
          options.max_unfinished_bytes,
          options.max_streams};
}

absl::Status RunHook(Activity& activity, const std::string_view& name,
                     absl::FunctionRef<absl::Status()> hook) {
  const Activity::Scope scope(activity, name);
  try {
    return hook();
  } catch (...) {
    Log(LogLevel::kError, Cat(name, " threw an exception: ", CurrentExceptionText()));
    return absl::InternalError(Cat(name, " threw an exception"));
  }
}

}  // namespace

Session::Session(Worker& worker, uint64_t id, std::unique_ptr<Link> link)
    : worker_(worker),
      id_(id),
      public_id_(id),
      endpoint_(worker.loop(), std::move(link), SettingsOf(worker), *this),
      chosen_core_(worker.index()) {}

Loop& Session::loop() const { return worker_.loop(); }

const Core& Session::core() const { return cores()[worker_.index()]; }

std::span<const Core> Session::cores() const { return worker_.team().cores(); }

const std::shared_ptr<Hatch>& Session::hatch() {
  if (hatch_ == nullptr) hatch_ = std::make_shared<Hatch>(endpoint_);
  return hatch_;
}

absl::StatusOr<Grant> Session::GrantAccess(Buffer buffer, Access access) {
  if (!loop().IsHeldByThisThread()) {
    return absl::FailedPreconditionError(
        "GrantAccess() is for the connection's core; see Core::Run()");
  }
  return hatch()->GrantAccess(std::move(buffer), access);
}

// Arriving.

absl::Status Session::OnHello(std::string_view greeting, Pass pass) {
  if (std::optional<Guest> guest = worker_.guests().Admit(pass, endpoint_.link_info())) {
    public_id_ = guest->id;
    greeting_ = std::move(guest->greeting);
    any_state() = std::move(guest->state);
    return RunOpenHook();
  }
  greeting_ = greeting;
  DARPC_RETURN_IF_ERROR(RunAcceptHook());
  // A connection that the hook has closed does not get away by moving.
  if (chosen_core_ == worker_.index() || !endpoint_.accepting()) return RunOpenHook();
  Redirect();
  return absl::OkStatus();
}

absl::Status Session::RunAcceptHook() {
  const auto& hook = worker_.options().hooks.accept;
  if (!hook) return absl::OkStatus();
  in_accept_hook_ = true;
  absl::Status verdict =
      RunHook(worker_.activity(), Activity::kAcceptHook, [&] { return hook(*this); });
  in_accept_hook_ = false;
  return verdict;
}

absl::Status Session::RunOpenHook() {
  opened_ = true;
  const auto& hook = worker_.options().hooks.open;
  if (!hook) return absl::OkStatus();
  // If it throws, handlers might count on state that it did not get to set up.
  return RunHook(worker_.activity(), Activity::kOpenHook, [&] {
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
  const Pass pass{RandomSecret()};
  worker_.team().workers()[chosen_core_]->Expect(
      pass, {public_id_, transport(), peer().host, greeting_, std::exchange(any_state(), {})});
  redirected_ = true;
  worker_.Unload();
  endpoint_.Redirect(chosen_core_, pass);
}

// Calls.

void Session::OnRequest(const IncomingCall& call) {
  const BoundMethod* const method = worker_.team().methods().Find(call.method);
  if (method == nullptr) [[unlikely]] {
    return endpoint_.Fail(call.ticket, absl::UnimplementedError("the server has no such method"),
                          Ran::kNo);
  }
  if (call.streaming != method->handler->method->streaming) [[unlikely]] {
    return endpoint_.Fail(
        call.ticket, absl::UnimplementedError("the server's .proto differs on which side streams"),
        Ran::kNo);
  }
  std::unique_ptr<Exchange> exchange = worker_.exchanges().Take(*method);
  if (Message* request = exchange->request(); request != nullptr && !Parse(call.message, *request))
      [[unlikely]] {
    const std::string why = Unparsable("the request", *request);
    return endpoint_.Fail(call.ticket, absl::InvalidArgumentError(why), Ran::kNo);
  }
  exchange->Begin(*this, call);
  const absl::Status status = [&] {
    const Activity::Scope scope(worker_.activity(), method->handler->method->name);
    return exchange->RunHandler();
  }();
  if (!exchange->deferred() && exchange->stream() == nullptr) [[likely]] {
    return Answer(std::move(exchange), status);
  }
  Exchange& kept = *(deferred_[call.ticket] = std::move(exchange));
  if (!kept.deferred()) OnDeferredAnswer(kept, status);
}

void Session::Answer(std::unique_ptr<Exchange> exchange, const absl::Status& status) {
  const Ticket ticket = exchange->ticket();
  const Message* const reply = exchange->reply();
  const auto fail = [&](const absl::Status& why) {
    endpoint_.Fail(ticket, Prefixed(exchange->method(), why), Ran::kMaybe);
  };
  const size_t size = reply != nullptr ? reply->ByteSizeLong() : 0;
  if (const Metadata& metadata = exchange->reply_metadata(); !metadata.empty()) {
    if (const absl::Status fit = CheckSize("the reply's metadata", metadata); !fit.ok())
      return fail(fit);
    endpoint_.SendMetadata(ticket, metadata);
  }
  if (!status.ok()) {
    endpoint_.Fail(ticket, status, Ran::kMaybe);
  } else if (size > endpoint_.slot_capacity() && exchange->cancelled()) [[unlikely]] {
    fail(absl::DeadlineExceededError("nobody waits for the reply any more"));
  } else if (const absl::Status fit = endpoint_.CheckReply(size); !fit.ok()) [[unlikely]] {
    fail(fit);
  } else if (reply != nullptr && !reply->IsInitialized()) [[unlikely]] {
    fail(absl::InternalError(LacksFields("the reply", *reply)));
  } else if (std::byte* slot = endpoint_.Reply(ticket, size); slot != nullptr && reply != nullptr) {
    Serialize(*reply, slot);
  }
  worker_.exchanges().Return(std::move(exchange), size);
}

void Session::OnDeferredAnswer(Exchange& exchange, const absl::Status& status) {
  const Ticket ticket = exchange.ticket();
  if (exchange.stream() == nullptr) return AnswerDeferred(ticket, status);
  // An OK would tell the client that it has had every message.
  exchange.stream()->Drain([this, ticket, status](const absl::Status& sent) {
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

// Leaving.

void Session::Close(absl::Status reason) {
  if (reason.ok()) reason = absl::UnavailableError("no reason was given");
  if (loop().IsHeldByThisThread()) endpoint_.StopAccepting();
  worker_.CloseLater(id_, std::move(reason));
}

void Session::OnClosing(const absl::Status& why) {
  close_reason_ = why;
  for (const auto& [ticket, exchange] : deferred_) exchange->Cancel();
}

void Session::OnGone() {
  gone_ = true;
  if (hatch_ != nullptr) hatch_->Close();
  EndIfDone();
}

void Session::EndIfDone() {
  if (!gone_ || !deferred_.empty()) return;
  if (const auto& hook = worker_.options().hooks.close; opened_ && hook) {
    const Activity::Scope scope(worker_.activity(), Activity::kCloseHook);
    RunGuarded(Activity::kCloseHook, [&] { hook(*this, close_reason_); });
  }
  worker_.Remove(id_);
}

}  // namespace darpc::internal
