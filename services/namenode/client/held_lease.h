#pragma once

#include <memory>

#include "services/namenode/client/client_impl.h"

namespace namenode::internal {

// A lease that is renewed while this object lives, and abandoned when it is destroyed. A FileWriter
// shares its ownership with its BlockWriter, and any thread may call it.
class HeldLease {
 public:
  // If the future is dropped and the NameNode still grants the lease, the lease is abandoned.
  static darpc::Future<std::shared_ptr<HeldLease>> Acquire(
      const std::shared_ptr<ClientImpl>& client, const OpenRequest& request);

  HeldLease(std::shared_ptr<ClientImpl> client, Lease lease);
  HeldLease(const HeldLease&) = delete;
  HeldLease& operator=(const HeldLease&) = delete;
  ~HeldLease() { Abandon(); }

  const Lease& terms() const { return terms_; }

  // Returns ABORTED once the lease is known to have ended. Call it before each use of the epoch.
  absl::Status Check() const;

  void Abandon();

  // Stops renewing the lease. Call it after a commit has closed the file.
  void Forget();

 private:
  const std::shared_ptr<ClientImpl> client_;
  const Lease terms_;
  const LeaseTable::Handle handle_;
};

}  // namespace namenode::internal
