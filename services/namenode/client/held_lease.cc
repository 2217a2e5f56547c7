#include "services/namenode/client/held_lease.h"
#include "services/namenode/common/messages.h"

#include <utility>

namespace namenode::internal {
namespace {

absl::StatusOr<std::shared_ptr<HeldLease>> Hold(const std::shared_ptr<ClientImpl>& client,
                                                absl::StatusOr<Lease> lease) {
  if (!lease.ok()) return lease.status();
  auto held = std::make_shared<HeldLease>(client, *std::move(lease));
  if (absl::Status kept = client->ScheduleLeaseRenewal(); !kept.ok()) return kept;
  return held;
}

}  // namespace

// The call itself is never cancelled, since only its reply names the lease.
darpc::Future<std::shared_ptr<HeldLease>> HeldLease::Acquire(
    const std::shared_ptr<ClientImpl>& client, const OpenRequest& request) {
  darpc::Promise<std::shared_ptr<HeldLease>> promise;
  darpc::Future<std::shared_ptr<HeldLease>> held = promise.TakeFuture();
  client->namenode()
      .Open(request, client->call_options())
      .Then([client, promise = std::move(promise)](absl::StatusOr<Lease> lease) mutable {
        promise.Set(Hold(client, std::move(lease)));
      });
  return held;
}

HeldLease::HeldLease(std::shared_ptr<ClientImpl> client, Lease lease)
    : client_(std::move(client)),
      terms_(std::move(lease)),
      handle_(client_->leases().Add(terms_)) {}

absl::Status HeldLease::Check() const {
  return client_->leases().Holds(handle_) ? absl::OkStatus() : LeaseEndedError();
}

// If the call fails, the lease expires instead.
void HeldLease::Abandon() {
  if (!client_->leases().Remove(handle_)) return;
  AbandonRequest request;
  request.set_epoch(terms_.epoch());
  client_->namenode().Abandon(request, client_->prompt_options()).Detach();
}

void HeldLease::Forget() { client_->leases().Remove(handle_); }

}  // namespace namenode::internal
