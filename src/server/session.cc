#include "src/server/session.h"

#include "src/base/errors.h"
#include "src/base/log.h"
#include "src/base/random.h"
#include "src/protocol/grpc/server_endpoint.h"
#include "src/server/reactor.h"
#include "src/transport/common/preamble.h"

namespace darpc::internal {
namespace {

ServerProtocol::Settings SettingsOf(const Reactor& reactor) {
  const ServerOptions& options = reactor.options();
  return {.queue_depth = options.queue_depth,
          .max_unfinished_calls = options.max_unfinished_calls,
          .handshake_timeout = options.handshake_timeout,
          .probe_interval = options.probe_interval,
          .core = reactor.index(),
          .cores = static_cast<int>(reactor.group().cores().size()),
          .max_message_size = options.max_message_size,
          .max_unfinished_bytes = options.max_unfinished_bytes,
          .max_streams = options.max_streams,
          .keys = options.keys,
          .max_waiting_calls = options.queue_depth,
          .budget = reactor.group().budget(),
          .tokens = options.tokens,
          .grpc_window = static_cast<size_t>(options.link.receive_queue_depth) *
                         SlotSizeOn(Transport::kTcp, options.link)};
}

absl::Status RunHook(Loop& loop, const std::string_view& name,
                     absl::FunctionRef<absl::Status()> hook) {
  const Loop::ApplicationScope scope(loop, name);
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
      wire_(NewProtocol(std::move(link))),
      native_(protocol() == Protocol::kDarpc ? static_cast<ServerEndpoint*>(wire_.get()) : nullptr),
      calls_(reactor, *this, *wire_, native_),
      chosen_core_(reactor.index()) {}

std::unique_ptr<ServerProtocol> Session::NewProtocol(std::unique_ptr<Link> link) {
  ServerProtocol::Owner& owner = *this;
  if (link->info().protocol == Protocol::kGrpc) {
    return std::make_unique<GrpcServerEndpoint>(loop(), std::move(link), SettingsOf(reactor_),
                                                owner);
  }
  return std::make_unique<ServerEndpoint>(loop(), std::move(link), SettingsOf(reactor_), owner);
}

Loop& Session::loop() const { return reactor_.loop(); }

const Core& Session::core() const { return cores()[reactor_.index()]; }

std::span<const Core> Session::cores() const { return reactor_.group().cores(); }

std::string_view Session::key_name() const {
  return wire_->key() != nullptr ? std::string_view(wire_->key()->name) : std::string_view();
}

const std::shared_ptr<TransferHandle>& Session::transfer_handle() {
  if (transfer_handle_ == nullptr) transfer_handle_ = std::make_shared<TransferHandle>(*native_);
  return transfer_handle_;
}

absl::StatusOr<Grant> Session::GrantAccess(Buffer buffer, Access access, absl::Duration term) {
  if (!loop().IsHeldByThisThread()) {
    return absl::FailedPreconditionError(
        "GrantAccess() is for the connection's core; see Core::Run()");
  }
  if (native_ == nullptr) {
    return absl::UnimplementedError("gRPC cannot carry regions; put the bytes in a message");
  }
  const Loop::Hold hold(loop());
  return transfer_handle()->GrantAccess(std::move(buffer), access, term);
}

void Session::RunLater(absl::AnyInvocable<void(Session&)> task) {
  reactor_.RunLater(id_, std::move(task));
}

// Opening.

// A server that has tokens but no keys must not be open to darpc's own protocol.
absl::Status Session::CheckCredentials() const {
  if (reactor_.options().tokens.empty() || wire_->key() != nullptr ||
      peer().certificate != nullptr) {
    return absl::OkStatus();
  }
  return absl::UnauthenticatedError("it requires a certificate, or a token with a grpc:// address");
}

// Without hooks, a client is welcomed even while a handler blocks the core.
void Session::OnHello(std::string_view greeting, RedirectToken token) {
  if (const absl::Status known = CheckCredentials(); !known.ok()) return wire_->Close(known);
  greeted_ = true;
  greeting_ = greeting;
  if (const absl::Status room = reactor_.OnProven(id_); !room.ok()) return wire_->Close(room);
  const ServerHooks& hooks = reactor_.options().hooks;
  if (!hooks.accept && !hooks.open) return Admit(token);
  RunLater([token](Session& session) { session.Admit(token); });
}

void Session::Admit(RedirectToken token) {
  if (wire_->closing()) return;
  if (const absl::Status verdict = RunHooks(token); !verdict.ok()) return wire_->Close(verdict);
  wire_->Welcome();
  if (!wire_->closing()) calls_.Open();
}

absl::Status Session::RunHooks(RedirectToken token) {
  if (std::optional<RedirectedClient> client =
          reactor_.redirects().Admit(token, endpoint().link_info(), wire_->key())) {
    public_id_ = client->id;
    greeting_ = std::move(client->greeting);
    states() = std::move(client->states);
    return RunOpenHook();
  }
  DARPC_RETURN_IF_ERROR(RunAcceptHook());
  // If the hook has closed the connection, a redirect must not let the client back in.
  if (chosen_core_ == reactor_.index() || !wire_->accepting() || wire_->closing())
    return RunOpenHook();
  Redirect();
  return absl::OkStatus();
}

absl::Status Session::RunAcceptHook() {
  const auto& hook = reactor_.options().hooks.accept;
  if (!hook) return absl::OkStatus();
  in_accept_hook_ = true;
  absl::Status verdict = RunHook(loop(), RunningHandler::kAcceptHook, [&] { return hook(*this); });
  in_accept_hook_ = false;
  return verdict;
}

absl::Status Session::RunOpenHook() {
  opened_ = true;
  reactor_.registry().Add(*this);
  const auto& hook = reactor_.options().hooks.open;
  if (!hook) return absl::OkStatus();
  // An exception closes the connection, because handlers may rely on state that the hook sets up.
  return RunHook(loop(), RunningHandler::kOpenHook, [&] {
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
  if (native_ == nullptr && index != reactor_.index()) {
    return absl::UnimplementedError("a gRPC client cannot be sent to another core");
  }
  chosen_core_ = index;
  return absl::OkStatus();
}

void Session::Redirect() {
  const RedirectToken token{RandomSecret()};
  reactor_.group().reactors()[chosen_core_]->Expect(
      token,
      {public_id_, transport(), peer(), wire_->key(), greeting_, std::exchange(states(), {})});
  redirected_ = true;
  reactor_.DecrementLoad(id_);
  native_->Redirect(chosen_core_, token);
}

void Session::OnRefused(MethodId method, absl::StatusCode code) {
  const BoundMethod* const known = reactor_.group().methods().Find(method);
  if (known == nullptr) return reactor_.CountUnknownMethod();
  if (MethodMeter* meter = reactor_.MeterFor(*known)) meter->CountRefused(code);
}

// A name that merely has a method's hash must not reach that method.
const Method* Session::FindMethod(std::string_view name) {
  const BoundMethod* const found = reactor_.group().methods().Find(HashMethodName(name));
  return found != nullptr && found->name() == name ? found->handler->method : nullptr;
}

void Session::OnUnauthenticatedCall(const absl::Status& why) { reactor_.OnKeyRefused(peer(), why); }

// Closing.

void Session::Close(absl::Status reason) {
  if (reason.ok()) reason = absl::UnavailableError("no reason was given");
  if (loop().IsHeldByThisThread()) {
    const Loop::Hold hold(loop());
    wire_->StopAccepting();
    calls_.StopStarting();
  }
  reactor_.CloseLater(id_, std::move(reason));
}

void Session::CloseNow(const absl::Status& why) {
  calls_.UnacceptWaiting();
  wire_->Close(why);
}

void Session::OnClosing(const absl::Status& why) {
  if (!greeted_ && absl::IsUnauthenticated(why)) reactor_.OnKeyRefused(peer(), why);
  close_reason_ = why;
  calls_.OnClosing();
}

void Session::OnGone() {
  gone_ = true;
  if (transfer_handle_ != nullptr) transfer_handle_->Close();
  EndIfDone();
}

// A handler that is running now may yet defer its call, so the task checks again.
void Session::EndLater() {
  RunLater([](Session& session) {
    if (session.calls_.idle()) session.End();
  });
}

void Session::End() {
  if (const auto& hook = reactor_.options().hooks.close; opened_ && hook) {
    const Loop::ApplicationScope scope(loop(), RunningHandler::kCloseHook);
    RunGuarded(RunningHandler::kCloseHook, [&] { hook(*this, close_reason_); });
  }
  reactor_.Remove(id_);
}

}  // namespace darpc::internal
