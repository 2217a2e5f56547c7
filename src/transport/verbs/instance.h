#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "darpc/options.h"
#include "src/base/list.h"
#include "src/base/manager_thread.h"
#include "src/base/socket_address.h"
#include "src/base/weak_set.h"
#include "src/transport/common/cluster.h"
#include "src/transport/common/preamble.h"
#include "src/transport/verbs/cm_id.h"
#include "src/transport/verbs/handles.h"
#include "src/transport/verbs/protection_domain.h"

namespace darpc::internal::verbs {

class Connection;
class CqReservation;
class VerbsCluster;

// The state of one device: its protection domains, Clusters and asynchronous events. The device's
// connections and registered Segments keep it alive. Only the manager thread may
// use it, except for the const methods.
class Instance final : public std::enable_shared_from_this<Instance>, private CmHandler {
 public:
  // Returns the Instance of the device that rdma_cm has chosen for `id`.
  static absl::StatusOr<std::shared_ptr<Instance>> For(const CmId& id);

  ~Instance();

  ibv_context& context() const { return context_; }
  const std::string& name() const { return name_; }
  const ibv_device_attr& limits() const { return limits_; }
  bool is_iwarp() const { return context_.device->transport_type == IBV_TRANSPORT_IWARP; }

  bool failed() const { return failed_; }
  bool idle() const { return connections_.empty(); }

  // Opens the domain at first use. The domain lasts as long as the Instance.
  absl::StatusOr<ProtectionDomain*> DomainFor(Trust trust);

  // Reserves `entries` in a CQ that `loop` polls, and opens another CQ if none has room.
  absl::StatusOr<CqReservation> ReserveCq(const std::shared_ptr<LoopInterface>& loop, int entries,
                                          int connections_per_cq);

  // The connection is told of the device's faults until it is removed.
  void Add(Connection& connection);
  void Remove(Connection& connection);

  // The first identifier to learn of a removal calls this, since the rest may be destroyed first.
  void OnDeviceRemoved();

 private:
  explicit Instance(ibv_context& context);

  absl::Status Open(const CmId& first);
  absl::Status BindKeepAliveId(SocketAddress local);
  void OnCmEvent(CmEvent& event) override;

  // Ends every connection, and keeps new ones from using this Instance.
  void Fail(std::string_view what_happened);

  void DiscardAsyncEvents();

  void HandleAsyncEvent();
  void Handle(const ibv_async_event& event);

  // librdmacm owns the context, and may close it with the last identifier on a removed device. This
  // identifier keeps it open until the members below are destroyed.
  std::optional<CmId> keep_alive_id_;
  ibv_context& context_;
  const std::string name_;
  ibv_device_attr limits_ = {};
  std::map<Trust, std::unique_ptr<ProtectionDomain>> domains_;
  WeakSet<VerbsCluster> clusters_;
  int next_vector_ = 0;
  List<Connection> connections_;
  bool failed_ = false;
  bool removed_ = false;
  Watch async_events_{[this] { HandleAsyncEvent(); }};
};

}  // namespace darpc::internal::verbs
