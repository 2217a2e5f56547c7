#include "src/server/session.h"

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/server/worker.h"

namespace darpc::internal {
namespace {

using Ran = ServerEndpoint::Ran;

ServerEndpoint::Settings SettingsFrom(const ServerOptions& options) {
  return {options.queue_depth, options.max_unfinished_calls, options.handshake_timeout,
          options.probe_interval};
}

}  // namespace

Session::Session(Worker& worker, uint64_t id, std::unique_ptr<Link> link)
    : worker_(worker),
      id_(id),
      endpoint_(worker.loop(), std::move(link), SettingsFrom(worker.options()), *this) {}

Loop& Session::loop() const { return worker_.loop(); }

int Session::core() const { return worker_.index(); }

absl::Status Session::OnHello(std::string_view greeting) {
  greeting_ = greeting;
  const ServerHooks& hooks = worker_.options().hooks;
  if (hooks.accept) {
    const Activity::Scope scope(worker_.activity(), Activity::kAcceptHook);
    try {
      DARPC_RETURN_IF_ERROR(hooks.accept(*this));
    } catch (...) {
      Log(LogLevel::kError, Cat("the accept hook threw an exception: ", CurrentExceptionText()));
      return absl::InternalError("the accept hook threw an exception");
    }
  }
  opened_ = true;
  if (hooks.open) {
    const Activity::Scope scope(worker_.activity(), Activity::kOpenHook);
    try {
      hooks.open(*this);
    } catch (...) {
      // Handlers may count on the state that the hook did not get to set up.
      Log(LogLevel::kError, Cat("the open hook threw an exception: ", CurrentExceptionText()));
      return absl::InternalError("the open hook threw an exception");
    }
  }
  return absl::OkStatus();
}

void Session::OnRequest(const IncomingCall& call) {
  const BoundMethod* const method = worker_.methods().Find(call.method);
  if (method == nullptr) [[unlikely]] {
    return endpoint_.Fail(call.ticket, absl::UnimplementedError("the server has no such method"),
                          Ran::kNo);
  }
  std::unique_ptr<Exchange> exchange = worker_.exchanges().Take(*method);
  if (!Parse(call.message, exchange->request())) [[unlikely]] {
    const std::string why = Unparsable("the request", exchange->request());
    return endpoint_.Fail(call.ticket, absl::InvalidArgumentError(why), Ran::kNo);
  }
  exchange->Begin(*this, call);
  const absl::Status status = [&] {
    const Activity::Scope scope(worker_.activity(), method->handler->method->name);
    return exchange->RunHandler();
  }();
  if (exchange->deferred()) {
    deferred_.emplace(call.ticket.bits(), std::move(exchange));
  } else {
    Answer(std::move(exchange), status);
  }
}

void Session::Answer(std::unique_ptr<Exchange> exchange, const absl::Status& status) {
  const Ticket ticket = exchange->ticket();
  const Message& reply = exchange->reply();
  const auto fail = [&](const absl::Status& why) {
    endpoint_.Fail(ticket, Prefixed(exchange->method(), why), Ran::kMaybe);
  };
  const size_t size = reply.ByteSizeLong();
  const bool fits = size <= endpoint_.max_message_size();
  if (!status.ok()) {
    endpoint_.Fail(ticket, status, Ran::kMaybe);
  } else if (!fits) [[unlikely]] {
    fail(TooLarge("the reply", size, endpoint_.max_message_size()));
  } else if (!reply.IsInitialized()) [[unlikely]] {
    fail(absl::InternalError(LacksFields("the reply", reply)));
  } else if (std::byte* slot = endpoint_.Reply(ticket, size)) {
    Serialize(reply, slot);
  }
  if (fits) worker_.exchanges().Return(std::move(exchange));  // Else it would hoard that memory.
}

void Session::OnDeferredAnswer(Exchange& exchange, const absl::Status& status) {
  Answer(std::move(deferred_.extract(exchange.ticket().bits()).mapped()), status);
  EndIfDone();
}

void Session::OnCancel(Ticket ticket) {
  if (const auto found = deferred_.find(ticket.bits()); found != deferred_.end()) {
    found->second->Cancel();
  }
}

std::string_view Session::AnyDeferredMethod() const {
  return deferred_.empty() ? std::string_view() : deferred_.begin()->second->method();
}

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
