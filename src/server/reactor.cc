#include "src/server/reactor.h"

#include "src/base/log.h"
#include "src/loop/dedicated_driver.h"

namespace darpc::internal {

Reactor::Reactor(ReactorGroup& group, int index, std::shared_ptr<Loop> loop)
    : index_(index),
      loop_(std::move(loop)),
      group_(group),
      metered_(group.options().statistics),
      meters_(group.methods().size()),
      contexts_(meters_.size(), metered_ ? meters_ : std::span<MethodMeter>()),
      redirects_(*loop_, group.options().handshake_timeout, group.options().max_connections) {}

void Reactor::Run() {
  DedicatedDriver::Run(*loop_, [this] { return group_.drained() && StopTimers(); });
}

// The timers stop before the Loop does, because other threads may hold the Loop from then on.
[[gnu::noinline]] bool Reactor::StopTimers() {
  grace_.Stop();
  overdue_.Stop();
  redirects_.Clear();
  return true;
}

void Reactor::NoteIfDrained() {
  if (draining_ && sessions_.empty() && !std::exchange(drained_, true)) group_.OnDrained();
}

void Reactor::Adopt(uint64_t id, std::unique_ptr<Link> link) {
  ++load_;
  loop_->Post([this, id, link = std::move(link)]() mutable {
    Session& session = *(sessions_[id] = std::make_unique<Session>(*this, id, std::move(link)));
    if (const absl::Status status = session.wire().Start(); !status.ok()) {
      WarnRateLimited(Cat("cannot serve ", session.peer().ToString(), ": ", status.message()));
      return Remove(id);
    }
    if (group_.requires_proof()) AwaitProof(id);
  });
}

void Reactor::AwaitProof(uint64_t id) {
  unproven_.insert(id);
  if (std::ssize(unproven_) <= options().max_unproven_connections) return;
  ++unproven_dropped_;
  const absl::Status why = absl::ResourceExhaustedError(
      "too many connections have yet to prove a key (max_unproven_connections)");
  WarnRateLimited(MessageOf(why));
  sessions_.at(unproven_.extract(unproven_.begin()).value())->endpoint().Abort(why);
}

absl::Status Reactor::OnProven(uint64_t id) {
  if (group_.role() == ReactorGroup::Role::kHealthPort || unproven_.erase(id) == 0)
    return absl::OkStatus();
  DARPC_RETURN_IF_ERROR(group_.ReserveConnection());
  proven_.insert(id);
  return absl::OkStatus();
}

void Reactor::OnKeyRefused(const Peer& peer, const absl::Status& why) {
  ++refused_keys_;
  WarnRateLimited(Cat("the server refused ", peer.ToString(), ": ", why.message()));
}

// Any peer can cause these warnings, so at most one a second is logged. Statistics count them all.
void Reactor::WarnRateLimited(std::string_view text) {
  const TimePoint now = loop_->clock().Now();
  if (now < next_warning_) return;
  next_warning_ = now + std::chrono::seconds(1);
  Log(LogLevel::kWarning, text);
}

void Reactor::DecrementLoad(uint64_t id) {
  if (proven_.erase(id) > 0) group_.ReleaseConnection();
  --load_;
}

void Reactor::Remove(uint64_t id) {
  // Extracting it first keeps the application's destructors from running inside the table.
  const auto session = sessions_.extract(id);
  unproven_.erase(id);
  registry_.Remove(*session.mapped());
  if (!session.mapped()->redirected()) DecrementLoad(id);
  NoteIfDrained();
}

// The client's state belongs to the application, so only the ready queue may destroy it.
void Reactor::Expect(RedirectToken token, RedirectedClient client) {
  loop_->Post([this, token, client = std::move(client)]() mutable {
    loop_->Schedule([this, token, client = std::move(client)]() mutable {
      const Loop::Hold hold(*loop_);
      if (!draining_) redirects_.Expect(token, std::move(client));
    });
  });
}

void Reactor::RunLater(uint64_t id, absl::AnyInvocable<void(Session&)> task) {
  loop_->Schedule([this, id, task = std::move(task)]() mutable {
    const Loop::Hold hold(*loop_);
    if (const auto found = sessions_.find(id); found != sessions_.end()) task(*found->second);
  });
}

void Reactor::CloseLater(uint64_t id, absl::Status reason) {
  // The task passes through the inbox and then the ready queue, so it follows every earlier answer.
  loop_->Post([this, id, reason = std::move(reason)] {
    RunLater(id, [reason](Session& session) { session.CloseNow(reason); });
  });
}

void Reactor::CloseAll(const absl::Status& why) {
  for (const auto& [id, session] : sessions_) session->CloseNow(why);
}

void Reactor::Drain(TimePoint deadline) {
  loop_->Post([this, deadline] {
    if (loop_->stopped()) return;
    if (!std::exchange(draining_, true)) {
      for (const auto& [id, session] : sessions_) session->wire().GoAway();
    } else if (deadline >= grace_.when()) {
      return;
    }
    loop_->SetTimer(grace_, deadline);
    NoteIfDrained();
  });
}

void Reactor::OnGraceOver() {
  CloseAll(absl::UnavailableError("the server has shut down"));
  loop_->gate().Close();  // Handlers may be waiting for the Loop's timers and nested calls.
  loop_->SetTimer(overdue_, After(loop_->clock().Now(), options().stall_warning));
}

void Reactor::ReportMissingAnswer() {
  for (const auto& [id, session] : sessions_) {
    if (const std::string_view method = session->calls().AnyDeferredMethod(); !method.empty()) {
      return Log(LogLevel::kWarning,
                 Cat("the server cannot stop until the Responder of a cancelled call of ", method,
                     " is finished or dropped; see Context::OnCancel()"));
    }
  }
}

}  // namespace darpc::internal
