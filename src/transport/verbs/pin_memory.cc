// Registers the application's memory with every device, ahead of its first use.

#include <algorithm>
#include <future>
#include <memory>
#include <vector>

#include "darpc/pinned_memory.h"
#include "src/base/errors.h"
#include "src/transport/verbs/instance.h"

namespace darpc {
namespace internal::verbs {
namespace {

// The last of the registrations to end destroys this, which gives the caller the first error.
struct PinOutcome {
  ~PinOutcome() { promise.set_value(status); }

  std::promise<absl::Status> promise;
  absl::Status status;
};

// Only an identifier that is bound to a device keeps it open, so devices are found by their
// addresses.
absl::StatusOr<std::vector<std::shared_ptr<Instance>>> OpenEveryDevice() {
  struct Ignorer final : CmHandler {
    void OnCmEvent(CmEvent& /*event*/) override {}
  } ignorer;
  absl::StatusOr<std::vector<SocketAddress>> addresses = SocketAddress::OfInterfaces(0);
  DARPC_RETURN_IF_ERROR(addresses.status());
  std::vector<std::shared_ptr<Instance>> instances;
  for (SocketAddress& address : *addresses) {
    const absl::StatusOr<CmId> id = CmId::Create(ignorer);
    if (ConnectFailureOf(id.status()) == ConnectFailure::kNoDevice) break;
    DARPC_RETURN_IF_ERROR(id.status());
    if (address.is_loopback() || rdma_bind_addr(id->get(), address.get()) != 0 ||
        (*id)->verbs == nullptr) {
      continue;
    }
    const absl::StatusOr<std::shared_ptr<Instance>> instance = Instance::For(*id);
    DARPC_RETURN_IF_ERROR(instance.status());
    if (std::ranges::count(instances, *instance) == 0) instances.push_back(*instance);
  }
  return instances;
}

absl::Status StartPinning(const std::shared_ptr<Segment>& segment, Trust trust,
                          const std::shared_ptr<PinOutcome>& outcome) {
  const auto instances = OpenEveryDevice();
  DARPC_RETURN_IF_ERROR(instances.status());
  for (const std::shared_ptr<Instance>& instance : *instances) {
    const absl::StatusOr<ProtectionDomain*> domain = instance->DomainFor(trust);
    DARPC_RETURN_IF_ERROR(domain.status());
    if (!(*domain)->allows_one_sided()) continue;  // The CPU copies the bytes there.
    (*domain)->registry().Add(
        segment, [outcome](const absl::Status& status) { outcome->status.Update(status); });
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace internal::verbs

absl::Status PinMemory(const Buffer& buffer, const LinkOptions& link) {
  namespace verbs = internal::verbs;
  if (buffer.empty()) return absl::OkStatus();
  if (internal::SegmentOf(buffer) == nullptr) {
    return absl::InvalidArgumentError("only a buffer from Allocate or Register can be pinned");
  }
  if (internal::SegmentOf(buffer)->inherited()) return internal::InheritedError();
  DARPC_RETURN_IF_ERROR(internal::ManagerThread::Start());
  std::promise<absl::Status> promise;
  std::future<absl::Status> result = promise.get_future();
  internal::ManagerThread::Get().Post([segment = internal::PrivateAccess::OwnerOf(buffer)->segment,
                                       trust = verbs::TrustOf(link),
                                       promise = std::move(promise)]() mutable {
    const auto outcome = std::make_shared<verbs::PinOutcome>();
    outcome->promise = std::move(promise);
    outcome->status.Update(verbs::StartPinning(segment, trust, outcome));
  });
  return result.get();
}

}  // namespace darpc
