#pragma once

#include <memory>

#include "services/namenode/client/client_core.h"

namespace namenode::internal {

// A lease that is renewed while this lives, and abandoned when it dies. For any thread.
class HeldLease {
 public:
  // If the future is dropped, a lease that the NameNode grants all the same is abandoned.
  static darpc::Future<std::shared_ptr<HeldLease>> Acquire(
      const std::shared_ptr<ClientCore>& client, const OpenRequest& request);

  HeldLease(std::shared_ptr<ClientCore> client, Lease lease);
  HeldLease(const HeldLease&) = delete;
  HeldLease& operator=(const HeldLease&) = delete;
  ~HeldLease() { Abandon(); }

  const Lease& terms() const { return terms_; }

  // ABORTED once it is known to have ended. Ask before each call that names its epoch.
  absl::Status Check() const;

  void Abandon();

  // After a commit that has closed it.
  void Forget();

 private:
  const std::shared_ptr<ClientCore> client_;
  const Lease terms_;
  const LeaseTable::Ticket ticket_;
};

}  // namespace namenode::internal
