#pragma once

#include <memory>
#include <vector>

#include "darpc/internal/mutex.h"
#include "tests/support/probe_service.h"
#include "tests/transports/verbs/fault_plan.h"

namespace darpc::test {

// The attachments, grants and streams of a fault run. It poisons each buffer as soon as the library
// releases it, and at the end checks that nothing overwrote the poison. Any thread may use it.
class BulkAuditor final : public std::enable_shared_from_this<BulkAuditor> {
 public:
  // Each handler first passes its call to `echo`, which records the run.
  explicit BulkAuditor(ProbeService::Handler echo) : echo_(std::move(echo)) {}

  std::vector<Service*> services() { return {&bulk_, &flow_}; }

  // Each ends as a plain Echo of `request` would.
  Future<Note> Attach(const Channel& channel, const PlannedCall& call, const Note& request);
  Future<Note> UseGrant(const Channel& channel, const PlannedCall& call, const Note& request);
  static Future<Note> Stream(const Channel& channel, const PlannedCall& call, const Note& request);

  // Call it once the servers and channels are gone.
  void Audit();

 private:
  struct Bulk final : OtherRpc::Service {
    explicit Bulk(BulkAuditor& owner) : bulk_auditor(owner) {}
    absl::Status Next(Context& context, const Note& request, Note& reply) override;
    BulkAuditor& bulk_auditor;
  };

  struct Flow final : FlowRpc::Service {
    explicit Flow(BulkAuditor& owner) : bulk_auditor(owner) {}
    absl::Status Both(Context& context, Reader<Note>& requests, Writer<Note>& replies) override;
    BulkAuditor& bulk_auditor;
  };

  Buffer Lend(std::string bytes, uint64_t number);
  absl::StatusOr<std::string> GrantInTurn(Connection& connection, uint64_t number);

  const ProbeService::Handler echo_;
  Bulk bulk_{*this};
  Flow flow_{*this};

  internal::Mutex mutex_;
  size_t lent_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<Buffer> poisoned_ ABSL_GUARDED_BY(mutex_);
  Grant latest_grant_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace darpc::test
