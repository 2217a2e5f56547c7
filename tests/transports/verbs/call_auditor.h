#pragma once

#include <condition_variable>
#include <deque>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include "darpc/internal/mutex.h"
#include "tests/support/probe_service.h"
#include "tests/transports/verbs/bulk_auditor.h"
#include "tests/transports/verbs/fault_plan.h"

namespace darpc::test {

// The service of a fault run. It records what servers and callers see of each call, and audits one
// against the other. Any thread may use it.
class CallAuditor final : public ProbeRpc::Service {
 public:
  explicit CallAuditor(const FaultPlan& plan);

  ServerHooks Hooks();

  BulkAuditor& bulk_auditor() const { return *bulk_auditor_; }

  Future<Note> Start(const Channel& channel, const PlannedCall& call) const;
  void Complete(const PlannedCall& call, const absl::StatusOr<Note>& outcome);

  // Tells whether every call has completed, except the calls that were dropped.
  bool AllComplete() const;

  // Fails the test for each broken promise. Call it once the servers and channels are gone.
  void Audit() const;

  absl::Status Echo(Context& context, const Note& request, Note& reply) override;
  absl::Status Hold(Context& context, const Note& request, Note& reply) override;
  absl::Status HoldIdempotent(Context& context, const Note& request, Note& reply) override;
  absl::Status Script(Context& context, const Note& request, Note& reply) override;

 private:
  struct Entry {
    PlannedCall call;
    int runs = 0;
    int completions = 0;
    absl::Status outcome;
  };

  void Audit(const Entry& entry) const;
  void AnswerDeferredCalls(const std::stop_token& stop);

  const bool calm_;
  const std::shared_ptr<BulkAuditor> bulk_auditor_ =
      std::make_shared<BulkAuditor>(std::bind_front(&CallAuditor::Echo, this));
  mutable internal::Mutex mutex_;
  std::vector<Entry> entries_ ABSL_GUARDED_BY(mutex_);
  int open_connections_ ABSL_GUARDED_BY(mutex_) = 0;
  std::deque<Responder> deferred_ ABSL_GUARDED_BY(mutex_);
  std::condition_variable_any call_deferred_;
  std::jthread answerer_{[this](const std::stop_token& stop) { AnswerDeferredCalls(stop); }};
};

}  // namespace darpc::test
