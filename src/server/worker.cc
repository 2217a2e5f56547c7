#include "src/server/worker.h"

#include "src/base/log.h"

namespace darpc::internal {

Worker::Worker(int index, std::shared_ptr<Loop> loop, const ServerOptions& options,
               const MethodTable& methods)
    : index_(index),
      loop_(std::move(loop)),
      options_(options),
      methods_(methods),
      exchanges_(methods.size()) {}

void Worker::Run() {
  loop_->RunDedicated([this] { return draining_ && sessions_.empty(); });
  grace_.Stop();
  overdue_.Stop();
}

void Worker::Adopt(uint64_t id, std::unique_ptr<Link> link) {
  ++load_;
  loop_->Post([this, id, link = std::move(link)]() mutable {
    Session& session = *(sessions_[id] = std::make_unique<Session>(*this, id, std::move(link)));
    if (const absl::Status status = session.endpoint().Start(); !status.ok()) {
      Log(LogLevel::kWarning,
          Cat("cannot serve ", session.peer().ToString(), ": ", status.message()));
      Remove(id);
    }
  });
}

void Worker::Remove(uint64_t id) {
  const auto session = sessions_.extract(id);  // The application's state dies outside the table.
  --load_;
}

void Worker::CloseLater(uint64_t id, absl::Status reason) {
  // By the inbox even on the Loop, so that it comes after the answers of the current round.
  loop_->Post([this, id, reason = std::move(reason)] {
    const auto found = sessions_.find(id);
    if (found != sessions_.end()) found->second->endpoint().Close(reason);
  });
}

void Worker::Drain(TimePoint deadline) {
  loop_->Post([this, deadline] {
    if (!std::exchange(draining_, true)) {
      for (const auto& [id, session] : sessions_) session->endpoint().GoAway();
    } else if (deadline >= grace_.when()) {
      return;
    }
    loop_->SetTimer(grace_, deadline);
  });
}

void Worker::OnGraceOver() {
  for (const auto& [id, session] : sessions_) {
    session->endpoint().Close(absl::UnavailableError("the server has shut down"));
  }
  loop_->SetTimer(overdue_, After(loop_->clock().Now(), options_.stall_warning));
}

void Worker::ReportMissingAnswer() {
  for (const auto& [id, session] : sessions_) {
    if (const std::string_view method = session->AnyDeferredMethod(); !method.empty()) {
      return Log(LogLevel::kWarning,
                 Cat("the server cannot stop until the Responder of a cancelled call of ", method,
                     " is finished or dropped; see Context::OnCancel()"));
    }
  }
}

}  // namespace darpc::internal
