#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/options.h"
#include "src/base/list.h"
#include "src/base/manager_thread.h"
#include "src/transport/common/close_handle.h"
#include "src/transport/common/preamble.h"
#include "src/transport/verbs/cluster.h"
#include "src/transport/verbs/cm_id.h"
#include "src/transport/verbs/instance.h"
#include "src/transport/verbs/slot_pool.h"

namespace darpc::internal::verbs {

// The resources of one reliable connection, from set-up to teardown. A VerbsLink owns it, but only
// the manager thread may use it, except for the methods that are marked for the Loop's holder.
class Connection final : public CmHandler, public ListNode {
 public:
  // Creates the queue pair on `id`, whose device must be known. Takes `id` only on success.
  static absl::StatusOr<Managed<Connection>> Create(CmId& id, const LinkOptions& options,
                                                    const std::shared_ptr<LoopInterface>& loop);

  ~Connection() { DestroyQueuePair(); }

  // Destroys the queue pair and its keys, after which the device is done with all memory. It does
  // not wait for flushed completions, which some devices drop and others deliver late.
  void DestroyQueuePair();

  const CmId& id() const { return *id_; }

  // Returns the class in force, if the device reports it.
  std::optional<int> traffic_class() const;

  absl::Status Connect(std::optional<int> core);

  // Records the peer's request or answer, and subscribes to the events that follow. On a server,
  // `Accept` answers once the first receives are posted.
  void Prepare(const CmEvent& offer);
  void Accept();

  void OnCmEvent(CmEvent& event) override;
  void NotifyEstablished();
  void Break(absl::Status why) { close_handle_.Close(std::move(why)); }

  // Returns a memory window that lasts as long as the queue pair, or null if none is available.
  ibv_mw* AddWindow();

  // The Loop's holder may call the methods below.

  // Returns the options, lowered to what the device gave.
  const LinkOptions& options() const { return options_; }
  ibv_qp& qp() const { return *id()->qp; }
  VerbsCluster& cluster() const { return reservation_.cluster(); }
  const ProtectionDomain& domain() const { return domain_; }
  const CloseHandle& close_handle() const { return close_handle_; }
  bool may_read() const { return initiator_depth_ > 0; }
  RegistrationCache& registry() const { return domain_.registry(); }
  ConnectionSlots& receive_slots() { return receive_slots_; }
  ConnectionSlots& send_slots() { return send_slots_; }

  // Returns how many entries the send queue has beyond its depth, for the OneSidedQueue.
  size_t one_sided_entries() const;
  OneSided::Capacity move_capacity() const;

 private:
  Connection(ProtectionDomain& domain, const LinkOptions& options, CqReservation reservation);

  absl::Status CreateQueuePair(const CmId& id);
  rdma_conn_param Parameters(std::span<const std::byte> preamble) const;
  std::vector<std::byte> OwnPreamble(std::optional<int> core) const;

  const std::shared_ptr<Instance> instance_;
  ProtectionDomain& domain_;
  LinkOptions options_;
  const CqReservation reservation_;
  std::optional<MemoryReservation> pinned_queues_;
  const CloseHandle close_handle_;
  ConnectionSlots receive_slots_;
  ConnectionSlots send_slots_;
  std::vector<MwHandle> windows_;

  int initiator_depth_;
  int responder_resources_;
  std::optional<CmId> id_;
};

// Builds a READ or WRITE of one range, which the caller puts in `sg_list`.
inline ibv_send_wr OneSidedRequest(ibv_wr_opcode opcode, RemoteKey remote) {
  ibv_send_wr request = {};
  request.opcode = opcode;
  request.num_sge = 1;
  request.wr.rdma = {remote.address, remote.key};
  return request;
}

}  // namespace darpc::internal::verbs
