#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "darpc/options.h"
#include "src/base/list.h"
#include "src/base/manager.h"
#include "src/transport/seam/preamble.h"
#include "src/transport/seam/tether.h"
#include "src/transport/verbs/cluster.h"
#include "src/transport/verbs/cm_id.h"
#include "src/transport/verbs/instance.h"
#include "src/transport/verbs/slot_pool.h"

namespace darpc::internal::verbs {

// The resources of one reliable connection, from set-up to teardown. It lives on the manager's
// thread; the VerbsLink that owns it uses only the part marked for the Loop.
class Connection final : public CmHandler, public ListNode {
 public:
  // Creates the queue pair on `id`, whose device must be known. Takes `id` only on success.
  static absl::StatusOr<Managed<Connection>> Create(CmId& id, const LinkOptions& options,
                                                    const std::shared_ptr<Host>& host);

  // Does not wait for flushed completions, which some devices drop and others deliver late. Once
  // the queue pair is destroyed the device is done with every slot.
  ~Connection();

  const CmId& id() const { return *id_; }
  int port() const { return id()->port_num; }

  absl::Status Connect(std::optional<int> core);

  // Takes note of the client's request. `Accept` answers it, once the first receives are posted.
  void Prepare(const CmEvent& request);
  void Accept();

  void OnCmEvent(CmEvent& event) override;
  void NotifyEstablished();
  void Break(absl::Status why) { tether_.Cut(std::move(why)); }

  // For the Loop.

  // The options, lowered to what the device gave.
  const LinkOptions& options() const { return options_; }
  ibv_qp& qp() const { return *id()->qp; }
  VerbsCluster& cluster() const { return seat_.cluster(); }
  const Instance& instance() const { return *instance_; }
  const Tether& tether() const { return tether_; }
  bool may_read() const { return initiator_depth_ > 0; }

  // Never fails for the first kMinReceiveSlots + 1, which were set aside.
  std::optional<Slot> TakeSlot();

 private:
  Connection(std::shared_ptr<Instance> instance, const LinkOptions& options, Seat seat);

  absl::Status SetAsideSlots();
  absl::Status CreateQueuePair(const CmId& id);
  rdma_conn_param Parameters(std::span<const std::byte> preamble) const;
  std::vector<std::byte> OwnPreamble(std::optional<int> core) const;

  const std::shared_ptr<Instance> instance_;
  const std::shared_ptr<SlotPool> pool_;
  LinkOptions options_;
  const Seat seat_;
  const Tether tether_;
  std::vector<Slot> slots_;
  size_t slots_in_use_ = 0;
  int initiator_depth_;
  int responder_resources_;
  std::optional<CmId> id_;
};

}  // namespace darpc::internal::verbs
